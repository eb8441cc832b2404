"""Parameters that the routes share."""

from typing import Annotated

from fastapi import Depends, Request
from pydantic import Field

from aaver.api.gallery import Gallery
from aaver.gallery.sightings import LARGEST_ID

MAX_PAGE = 1000


async def _gallery(request: Request) -> Gallery:
    gallery: Gallery = request.app.state.gallery
    return gallery


OpenGallery = Annotated[Gallery, Depends(_gallery)]
Number = Annotated[int, Field(ge=1, le=LARGEST_ID)]
