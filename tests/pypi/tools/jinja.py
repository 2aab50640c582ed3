from importlib.metadata import version

import jinja2

assert version("jinja2").startswith("3.")
templates = {"base": "<h1>{% block title %}{% endblock %}</h1>"}
environment = jinja2.Environment(loader=jinja2.DictLoader(templates), autoescape=True)
page = "{% extends 'base' %}{% block title %}{{ names | join(', ') | upper }}{% endblock %}"
return environment.from_string(page).render(names=["a", "<b>"])
