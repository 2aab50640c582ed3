# Continues the paths of openapi.yaml, with renaming and deleting definitions.
