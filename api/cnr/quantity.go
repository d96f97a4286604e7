package cnr

import "bytes"

// HasLongExponent finds a number such as 1e-999999999, on which a Quantity computes for minutes.
// Nothing checks the zones below the sockets, so their JSON is screened before it is decoded.
func HasLongExponent(text []byte) bool {
	const digits = "0123456789"
	for rest := text; ; {
		at := bytes.IndexAny(rest, "eE")
		if at < 0 {
			return false
		}
		mantissa, exponent := rest[:at], bytes.TrimLeft(rest[at+1:], "+-")
		rest = rest[at+1:]
		after := bytes.TrimLeft(exponent, digits)
		if len(exponent)-len(after) < 3 || len(after) > 0 && !bytes.ContainsAny(after[:1], "\",}] \t\r\n") {
			continue
		}
		if before := bytes.TrimRight(mantissa, digits+".+-"); len(before) == 0 || bytes.ContainsAny(before[len(before)-1:], "\":,[ \t\r\n") {
			return true
		}
	}
}
