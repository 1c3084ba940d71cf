"""The middleware that checks where a request comes from, and then who sends it, before Streamlit sees it."""

from starlette.middleware import Middleware

from pages.auth.origins import OwnPagesOnly
from pages.auth.sign_in import SignedInOnly

MIDDLEWARE = [Middleware(OwnPagesOnly), Middleware(SignedInOnly)]
