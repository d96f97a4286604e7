package kubelet

import "encoding/json"

// JSON encodes plain data, such as the model's and the API's types, for which that cannot fail.
func JSON[T any](value T) []byte {
	text, _ := json.Marshal(value)
	return text
}
