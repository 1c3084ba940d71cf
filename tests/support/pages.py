"""The app's pages without a browser."""

from streamlit.testing.v1 import AppTest

from verbicl_core.paths import APP_ROOT


def open_page(project, name):
    """VERBICL_HOME must name the project's folder."""
    page = AppTest.from_file(str(APP_ROOT / "app.py"), default_timeout=120)
    page.query_params["project"] = project.path.name
    return page.run().switch_page(f"pages/{name}/page.py").run()
