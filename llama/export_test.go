//go:build llama

package llama

// DecodedLen returns how many of the session's tokens llama.cpp holds. The next Append decodes the others.
func (s *Session) DecodedLen() int { return s.decodedLen() }
