"""What a request passes before it reaches Streamlit: where it comes from, then who sends it."""

from starlette.middleware import Middleware

from pages.gate.origins import OwnPagesOnly
from pages.gate.sign_in import SignedInOnly

MIDDLEWARE = [Middleware(OwnPagesOnly), Middleware(SignedInOnly)]
