package memory

// AllocatedPerKept is how many times more memory parsing and preparing allocate than the request then keeps.
const AllocatedPerKept = 4

// ParsingBytes is a high estimate of all that parsing and preparing allocate, for a document with some values and
// bytes of text. A value costs far more than its text.
func ParsingBytes(values, textBytes int64) int64 { return 512*values + 32*textBytes }
