# Continues the paths of openapi.yaml, with the operator's changes to the settings.
