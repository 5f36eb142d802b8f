"""A worker that prints each request, and sends it back."""

import os


def main(channel):
    for request in channel.messages(str):
        print(ascii(request[:20]).strip("'"), flush=True)
        channel.send(request)
        if request == "crash":
            os.abort()
