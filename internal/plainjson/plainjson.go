// Package plainjson encodes values that always have a JSON form.
package plainjson

import "encoding/json"

// Encode is for plain data, such as the types of package kubelet and of the API, for which that cannot fail.
func Encode[T any](value T) []byte {
	text, _ := json.Marshal(value)
	return text
}
