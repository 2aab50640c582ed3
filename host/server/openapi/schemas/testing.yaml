# Continues the schemas of components.yaml, with those for tests and evaluations.
