# Continues the paths of openapi.yaml, with tests and evaluations.
