"""The web page and the HTTP API. They only parse, call and answer."""
