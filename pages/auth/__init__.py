"""What a request passes before it reaches Streamlit: where it comes from, then who sends it."""

from starlette.middleware import Middleware

from pages.auth.origins import OwnPagesOnly
from pages.auth.sign_in import SignedInOnly

MIDDLEWARE = [Middleware(OwnPagesOnly), Middleware(SignedInOnly)]
