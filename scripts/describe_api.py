"""Print the API's OpenAPI document, without a running service."""

import json

from tolmach.api.app import routed_app

print(json.dumps(routed_app().openapi()))
