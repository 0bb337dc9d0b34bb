package elastic

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"
)

// Every field is filled by reflection, so one that is added to Document and not written fails here.
func FuzzAnOperationIsWrittenAsEncodingJSONWould(f *testing.F) {
	for _, text := range []string{"", "plain", "\"", "\\", "<", ">", "&", "\x00\n", "\x7f", "\xff", "語\u2028", "{"} {
		f.Add(text, uint64(len(text))<<62|7)
	}
	f.Fuzz(func(t *testing.T, text string, number uint64) {
		var document Document
		for i, field := range reflect.VisibleFields(reflect.TypeFor[Document]()) {
			if value := reflect.ValueOf(&document).Elem().FieldByIndex(field.Index); value.CanUint() {
				value.SetUint(number + uint64(i))
			} else if value.Kind() == reflect.String && text != "" {
				value.SetString(field.Name + text)
			}
		}
		quoted, _ := json.Marshal(text + "x")
		whole, _ := json.Marshal(document)
		target := fmt.Sprintf(`"_id":%s,"version":%d,"version_type":"external_gte"}}`, quoted, number)
		want := fmt.Sprintf(`{"index":{%s`+"\n%s\n"+`{"delete":{"_index":%s,%[1]s`+"\n", target, whole, quoted)

		var batch Batch
		batch.Add(Operation{ID: text + "x", Version: number, Document: &document})
		batch.Add(Operation{Index: text + "x", ID: text + "x", Version: number})
		if string(batch.body) != want {
			t.Fatalf("got\n%swant\n%s", batch.body, want)
		}
	})
}
