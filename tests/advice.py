"""Doing what an error says."""

import re
import shlex


def follow(cli, message, which=0):
    """Run one of the commands in a message. Return its output."""
    status, printed, errors = cli(*shlex.split(re.findall("`aaver (.*?)`", str(message))[which]))
    assert status == 0, errors
    return printed
