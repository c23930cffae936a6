package job

import (
	"encoding"
	"encoding/json"
	"reflect"
	"strings"
)

type object = map[string]any

// JSONSchema describes the job file for editors. It follows the same types and tags as the decoder.
func JSONSchema() []byte {
	schema := schemaOf(reflect.TypeFor[File](), "")
	schema["$schema"], schema["title"] = "http://json-schema.org/draft-07/schema#", "starload job file"
	text, _ := json.MarshalIndent(schema, "", "  ") // plain data
	return append(text, '\n')
}

func either(choices ...object) object { return object{"anyOf": choices} }

func schemaOf(t reflect.Type, enum string) object {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	scalar := object{"type": []string{"string", "number", "boolean", "null"}}
	_, isText := reflect.New(t).Interface().(encoding.TextUnmarshaler)
	short, hasShort, onlyShort := shortField(t)
	switch {
	case t == reflect.TypeFor[Unknown]():
		return either(object{"type": "boolean"}, schemaOf(reflect.TypeFor[[]Setting](), ""))
	case isText || t == reflect.TypeFor[Scalar]():
		return scalar
	case onlyShort:
		return schemaOf(short.Type, short.Tag.Get("enum"))
	case hasShort:
		return either(schemaOf(short.Type, ""), propertiesOf(t))
	case t.Kind() == reflect.Struct:
		return propertiesOf(t)
	case t.Kind() == reflect.Slice && isNamed(t.Elem()):
		return object{"type": "object", "additionalProperties": schemaOf(t.Elem(), "")}
	case t.Kind() == reflect.Slice:
		return either(object{"type": "array", "items": schemaOf(t.Elem(), enum)}, schemaOf(t.Elem(), enum))
	case enum != "":
		var choices []any
		for _, choice := range strings.Fields(enum) {
			if choices = append(choices, choice); choice == "null" {
				choices = append(choices, nil)
			}
		}
		return object{"enum": choices}
	case t.Kind() == reflect.Bool:
		return object{"type": "boolean"}
	case t.Kind() == reflect.Int:
		return object{"type": "integer", "minimum": 0}
	}
	return scalar
}

func propertiesOf(t reflect.Type) object {
	properties := object{}
	names, fields := keys(t)
	for i, field := range fields {
		property := schemaOf(field.Type, field.Tag.Get("enum"))
		if doc := field.Tag.Get("doc"); doc != "" {
			property["description"] = doc
		}
		properties[names[i]] = property
	}
	return object{"type": "object", "properties": properties, "additionalProperties": false}
}
