package inspect

import "testing"

func TestCompressionMayPrecedeChunks(t *testing.T) {
	for value, want := range map[string]bool{
		"chunked": true, "gzip, chunked": true, "Deflate,GZIP ,\tChunked": true,
		"gzip": false, "chunked, gzip": false, "chunked, chunked": false, "identity, chunked": false,
		", chunked": false, "gzip chunked": false, "gzip, chunked,": false, "gzip;q=1, chunked": false,
	} {
		r := request{version: "HTTP/1.1"}
		if err := r.setEncoding(value); (err == nil) != want || r.chunked != want {
			t.Errorf("%q: error %v, chunked %v", value, err, r.chunked)
		}
	}
}
