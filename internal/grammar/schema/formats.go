package schema

import (
	"fmt"
	"strings"
)

// freeFormats put no condition on a string or a number.
var freeFormats = strings.Fields("password binary path file-path directory-path float double")

const (
	leapYear = `(?:\d\d(?:0[48]|[2468][048]|[13579][26])|(?:0[48]|[2468][048]|[13579][26])00)`
	year     = `(?:[1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])`
	monthDay = `(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)`
	date     = `(?:` + year + `-` + monthDay + `|` + leapYear + `-02-29)`
	minute   = `(?:[01]\d|2[0-3]):[0-5]\d`
	clock    = minute + `:[0-5]\d(?:\.\d{1,9})?(?:Z|[+-]` + minute + `)`

	amount      = `\d{1,5}`
	fromSeconds = amount + `S`
	fromMinutes = amount + `M(?:` + fromSeconds + `)?`
	fromHours   = amount + `H(?:` + fromMinutes + `)?`
	timePart    = `T(?:` + fromHours + `|` + fromMinutes + `|` + fromSeconds + `)`
	fromDays    = amount + `D`
	fromMonths  = amount + `M(?:` + fromDays + `)?`
	fromYears   = amount + `Y(?:` + fromMonths + `)?`
	datePart    = `(?:` + fromYears + `|` + fromMonths + `|` + fromDays + `)`
	duration    = `P(?:` + datePart + `(?:` + timePart + `)?|` + timePart + `|` + amount + `W)`

	octet = `(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`
	ipv4  = octet + `(?:\.` + octet + `){3}`
	group = `[0-9A-Fa-f]{1,4}`
	// A label has no -- in it, which would mark punycode. The last label starts with a letter, so that a
	// host name cannot be taken for an IP address.
	afterFirst = `(?:[A-Za-z0-9]{0,62}|(?:-?[A-Za-z0-9]){0,31})`
	domain     = `(?=[^/:?#]{1,253}(?:[/:?#]|$))(?:[A-Za-z0-9]` + afterFirst + `\.)`
	hostname   = domain + `*[A-Za-z]` + afterFirst
	atom       = "[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
	email      = `(?=.{1,254}$)(?=[^@]{1,64}@)` + atom + `(?:\.` + atom + `)*@` + domain + `+[A-Za-z]{2,24}`

	inPath      = `(?:[A-Za-z0-9._~!$&'()*+,;=:@-]|%[0-9A-Fa-f]{2})`
	path        = `(?:/` + inPath + `*)*`
	afterPath   = `(?:\?(?:` + inPath + `|[/?])*)?(?:#(?:` + inPath + `|[/?])*)?`
	port        = `(?::(?:[1-5]\d{4}|[1-9]\d{0,3}))?`
	withHost    = `[a-z][a-z0-9+.-]{0,15}://(?:` + hostname + `|` + ipv4 + `)` + port + path
	withoutHost = `(?:mailto|urn|tel|data):` + inPath + `+` + path
	uri         = `(?:` + withHost + `|` + withoutHost + `)` + afterPath
	reference   = uri + `|(?:/?[A-Za-z0-9._~-]+` + path + `|/)?` + afterPath

	base64 = `(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?`
)

// ipv6 has eight groups, or at most seven around a ::.
func ipv6() string {
	forms := []string{group + `(?::` + group + `){7}`, `::(?:ffff:)?` + ipv4}
	for before := range 8 {
		forms = append(forms, fmt.Sprintf(`%s::%s`, groups(before, before), groups(0, 7-before)))
	}
	return strings.Join(forms, "|")
}

func groups(least, most int) string {
	if most == 0 {
		return ""
	}
	return fmt.Sprintf(`(?:%s(?::%[1]s){%d,%d}){%d,1}`, group, max(0, least-1), most-1, min(least, 1))
}

// uuid takes the pattern for the digit of the version, and for that of the variant. An h is any digit.
func uuid(version, variant string) string {
	return strings.ReplaceAll(`h{8}-h{4}-`+version+`h{3}-`+variant+`h{3}-h{12}`, "h", `[0-9A-Fa-f]`)
}

const standardVariant = "[89ABab]"

// formats has a pattern for the usual texts of each. A rare form, such as a leap second, is left out.
var formats = map[string]string{
	"date":           date,
	"time":           clock,
	"date-time":      date + "T" + clock,
	"duration":       duration,
	"email":          email,
	"idn-email":      email,
	"hostname":       hostname,
	"idn-hostname":   hostname,
	"ipv4":           ipv4,
	"ipv6":           ipv6(),
	"ipvanyaddress":  ipv4 + "|" + ipv6(),
	"ipv4interface":  ipv4 + `/(?:[12]?\d|3[0-2])`,
	"uri":            uri,
	"url":            uri,
	"iri":            uri,
	"multi-host-uri": uri,
	"uri-reference":  reference,
	"iri-reference":  reference,
	"uuid":           uuid("h", "h"),
	"uuid1":          uuid("1", standardVariant),
	"uuid3":          uuid("3", standardVariant),
	"uuid4":          uuid("4", standardVariant),
	"uuid5":          uuid("5", standardVariant),
	"uuid7":          uuid("7", standardVariant),
	"json-pointer":   `(?:/(?:[^/~]|~[01])*)*`,
	"base64":         base64,
	"byte":           base64,
	"base64url":      strings.ReplaceAll(base64, "+/", "_-"),
}
