"""A labeller over HTTP, in our own protocol and in Label Studio's.

`listening` opens the port and runs `app`, whose routes check a request's `access` and its `messages`, and hand its
texts to the `batcher`. `openapi` describes them.
"""
