"""GitHub's OpenAPI description, as a check on requests and replies. It says nothing of behaviour."""

import functools
import json
import os
import re

from openapi_schema_validator import OAS30Validator

PLAINEST = {"string": "", "integer": 1, "number": 1, "boolean": False, "array": []}


@functools.cache
def description():
    with open(os.environ["GITHUB_OPENAPI"], encoding="utf-8") as file:
        return json.load(file)


def resolved(node):
    while "$ref" in node:
        node = functools.reduce(dict.get, node["$ref"].split("/")[1:], description())
    return node


def validate(value, schema):
    OAS30Validator({**schema, "components": description()["components"]}).validate(value)


def filled(schema, given):
    """`given`, with the plainest value for each required field that it lacks."""
    schema = resolved(schema)
    if "$ref" not in schema and "type" not in schema and "allOf" in schema:
        return filled(schema["allOf"][0], given)
    if given is None and (schema.get("nullable") or schema.get("type") != "object"):
        return None if schema.get("nullable") else schema.get("enum", [PLAINEST.get(schema.get("type"), "")])[0]
    if "properties" in schema:
        given = given or {}
        return {name: filled(schema["properties"][name], given.get(name)) for name in {*schema.get("required", []), *given}}
    if isinstance(given, list):
        return [filled(schema["items"], item) for item in given]
    return {} if given is None else given


def shaped(name, **fields):
    return filled(description()["components"]["schemas"][name], fields)


class Operation:
    def __init__(self, method, template):
        self.spec = description()["paths"]["/repos/{owner}/{repo}" + template][method.lower()]
        self.method, self.pattern = method, re.compile(re.sub(r"\{\w+\}", "([^/]+)", template))

    def check_request(self, query, body):
        known = {parameter["name"]: parameter for parameter in map(resolved, self.spec["parameters"])}
        for name, value in query.items():
            validate(int(value) if value.isdigit() else value, known[name]["schema"])
        if body is not None:
            validate(body, {**self.spec["requestBody"]["content"]["application/json"]["schema"], "additionalProperties": False})

    def reply(self, status, body):
        """The body in full. It fails unless the description has this status, and allows these fields."""
        content = resolved(self.spec["responses"][str(status)]).get("content")
        if content is None:
            return body
        body = filled(content["application/json"]["schema"], body)
        validate(body, content["application/json"]["schema"])
        return body
