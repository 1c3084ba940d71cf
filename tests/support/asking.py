"""Short ways to put requests to a model's back end."""

from verbicl_core.models import Metered, RunContext, backend_for
from verbicl_core.models.backend import ReplyCache


def context_for(store, **options):
    return RunContext(store if isinstance(store, Metered) else Metered(store), **options)


def ask(model, requests, store, **options):
    return backend_for(model).generate(requests, context_for(store, **options))


def is_cached(model, request, store):
    context = context_for(store)
    backend = backend_for(backend_for(model).identify(context))
    cache, request = ReplyCache(backend, context.replies.store), backend.prepare(request)
    return cache.get(cache.key(request), request) is not None


def check_connection(model):
    return backend_for(model).check_connection(RunContext())
