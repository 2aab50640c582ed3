# Continues the paths of openapi.yaml, with the documents of knowledge bases.
