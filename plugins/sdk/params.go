package sdk

import (
	"math"
	"reflect"
	"strconv"
	"unsafe"
)

// eachParam visits the sampler's tagged fields.
func eachParam(sampler Sampler, visit func(name string, tag reflect.StructTag, field reflect.Value)) {
	value := reflect.ValueOf(sampler).Elem()
	for i := range value.NumField() {
		tag := value.Type().Field(i).Tag
		name := tag.Get("param")
		if name == "" {
			continue
		}
		if !value.Field(i).CanSet() {
			panic("the field of parameter " + name + " must start with a capital")
		}
		visit(name, tag, value.Field(i))
	}
}

// readParams relies on the host to have validated the parameters and filled in their defaults.
func readParams(sampler Sampler) (err error) {
	eachParam(sampler, func(name string, _ reflect.StructTag, field reflect.Value) {
		switch field.Kind() {
		case reflect.Bool:
			field.SetBool(hostParamNumber(name) != 0)
		case reflect.Int:
			const exact = 1 << 53 // up to which a float64 holds every integer
			field.SetInt(int64(math.Max(-exact, math.Min(hostParamNumber(name), exact))))
		case reflect.String:
			field.SetString(paramText(name))
		case reflect.Slice:
			texts := make([]string, int(hostParamNumber(name)))
			for i := range texts {
				texts[i] = paramText(name + "." + strconv.Itoa(i))
			}
			field.Set(reflect.ValueOf(texts))
		case reflect.Struct:
			if err == nil { // keep the first error
				err = field.Addr().Interface().(*Tokens).read(name)
			}
		default:
			field.SetFloat(hostParamNumber(name))
		}
	})
	return err
}

func paramText(name string) string {
	text := make([]byte, hostParamText(name, nil, 0))
	hostParamText(name, unsafe.Pointer(unsafe.SliceData(text)), int32(len(text)))
	return string(text)
}

func jsonType(name string, field reflect.Value) string {
	switch field.Kind() {
	case reflect.Bool:
		return `"boolean"`
	case reflect.Int:
		return `"integer"`
	case reflect.Float32, reflect.Float64:
		return `"number"`
	case reflect.String:
		return `"string"`
	}
	switch field.Type() {
	case reflect.TypeFor[Tokens]():
		return `"array","items":{"type":["integer","string"]}`
	case reflect.TypeFor[[]string]():
		return `"array","items":{"type":"string"}`
	}
	panic("parameter " + name + " must be a bool, int, float32, float64, string, []string or sdk.Tokens")
}

// describe writes the JSON of sampler_describe.
func describe(sampler Sampler) []byte {
	var properties, required string
	eachParam(sampler, func(name string, tag reflect.StructTag, field reflect.Value) {
		schema := `"type":` + jsonType(name, field) + `,"description":` + quote(tag.Get("doc"))
		if bound, ok := tag.Lookup("min"); ok {
			schema += `,"minimum":` + bound
		}
		if bound, ok := tag.Lookup("max"); ok {
			schema += `,"maximum":` + bound
		}
		if keywords := tag.Get("schema"); keywords != "" {
			schema += "," + keywords
		}
		value, ok := tag.Lookup("default")
		switch {
		case !ok:
			required = join(required, quote(name))
		case field.Kind() == reflect.String:
			schema += `,"default":` + quote(value)
		default:
			schema += `,"default":` + value
		}
		properties = join(properties, quote(name)+":{"+schema+"}")
	})
	info := infoOf(sampler)
	params := `{"type":"object","properties":{` + properties + `},"required":[` + required + `]}`
	return []byte(`{"on_demand":true,"params":` + params +
		`,"version":` + quote(info.Version) +
		`,"description":` + quote(info.Description) +
		`,"selects":` + strconv.FormatBool(info.Selects) +
		`,"rewind":` + strconv.Itoa(info.Rewind) + "}")
}

func join(list, item string) string {
	if list == "" {
		return item
	}
	return list + "," + item
}

// quote writes a JSON string. strconv.Quote uses escapes that JSON lacks.
func quote(text string) string {
	const hex = "0123456789abcdef"
	quoted := []byte{'"'}
	for _, b := range []byte(text) {
		if b < ' ' || b == '"' || b == '\\' {
			quoted = append(quoted, '\\', 'u', '0', '0', hex[b>>4], hex[b&15])
		} else {
			quoted = append(quoted, b)
		}
	}
	return string(append(quoted, '"'))
}
