"""Validates documents against a JSON Schema, in whichever Python has the jsonschema package.

Standard input holds [schema, documents]. It prints a list with each document's complaints.
"""

import json
import sys

from jsonschema import Draft7Validator

if __name__ == "__main__":
    schema, documents = json.load(sys.stdin)
    Draft7Validator.check_schema(schema)
    validator = Draft7Validator(schema)
    print(json.dumps([[error.message for error in validator.iter_errors(each)] for each in documents]))
