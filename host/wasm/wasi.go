package wasm

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/tetratelabs/wazero/api"
)

const wasiModule = "wasi_snapshot_preview1"

// WASI's error numbers.
const (
	errnoNone    = 0
	errnoBadFile = 8
	errnoInvalid = 28
	errnoNoCall  = 52
)

// standardFiles counts the file descriptors that a guest has: standard input, output and error.
const standardFiles = 3

// wasiImports are WASI preview 1, made inert: no call reaches the machine. wazero's own is not
// used because its work cannot be charged for. Each name is followed by its parameter types, where
// i is an i32 and I is an i64.
var wasiImports = func() map[string]hostImport {
	all := map[string]hostImport{"proc_exit": {signature{types{i32}, nil}, exit}}
	define := func(run hostFunction, declarations string) {
		for declaration := range strings.FieldsSeq(declarations) {
			name, letters, _ := strings.Cut(declaration, ":")
			var params []api.ValueType
			for _, letter := range letters {
				params = append(params, map[rune]api.ValueType{'i': i32, 'I': i64}[letter])
			}
			all[name] = hostImport{signature{params, types{i32}}, run}
		}
	}
	define(returnErrno(errnoNone), "args_get:ii environ_get:ii sched_yield:")
	define(emptyList, "args_sizes_get:ii environ_sizes_get:ii")
	define(clockResolution, "clock_res_get:ii")
	define(clockTime, "clock_time_get:iIi")
	define(poll, "poll_oneoff:iiii")
	define(randomBytes, "random_get:ii")
	define(writeFile, "fd_write:iiii")
	define(readFile, "fd_read:iiii")
	define(describeFile, "fd_fdstat_get:ii")
	define(returnErrno(errnoNoCall), "proc_raise:i")
	define(returnErrno(errnoBadFile), `fd_advise:iIIi fd_allocate:iII fd_close:i fd_datasync:i fd_fdstat_set_flags:ii
		fd_fdstat_set_rights:iII fd_filestat_get:ii fd_filestat_set_size:iI fd_filestat_set_times:iIIi fd_pread:iiiIi
		fd_prestat_get:ii fd_prestat_dir_name:iii fd_pwrite:iiiIi fd_readdir:iiiIi fd_renumber:ii fd_seek:iIii fd_sync:i
		fd_tell:ii path_create_directory:iii path_filestat_get:iiiii path_filestat_set_times:iiiiIIi path_link:iiiiiii
		path_open:iiiiiIIii path_readlink:iiiiii path_remove_directory:iii path_rename:iiiiii path_symlink:iiiii
		path_unlink_file:iii sock_accept:iii sock_recv:iiiiii sock_send:iiiii sock_shutdown:ii`)
	return all
}()

// returnErrno returns an import that does nothing, and has errno as its result.
func returnErrno(errno int) hostFunction {
	return func(_ *instance, s stack) error {
		s.returnInt(errno)
		return nil
	}
}

// storeResult stores a value where the guest asked for it, and returns success to the guest.
func storeResult[T any](in *instance, s stack, pointer uint32, value T) error {
	slot, err := view[T](in, pointer, 1)
	if err != nil {
		return err
	}
	slot[0] = value
	s.returnInt(errnoNone)
	return nil
}

func exit(_ *instance, s stack) error {
	panic(&stop{fmt.Errorf("the plugin exited with code %d", s.u32(0)), Trapped})
}

func emptyList(in *instance, s stack) error {
	count, size := s.u32(0), s.u32(1)
	if err := storeResult(in, s, count, uint32(0)); err != nil {
		return err
	}
	return storeResult(in, s, size, uint32(0))
}

func clockResolution(in *instance, s stack) error { return storeResult(in, s, s.u32(1), uint64(1)) }

// clockTime moves only in sleep. A clock that ticked on each reading would starve a Go guest's
// garbage collector.
func clockTime(in *instance, s stack) error { return storeResult(in, s, s.u32(2), in.nanotime) }

// poll returns at once. If it waits on nothing but clocks, the earliest is taken to have passed.
func poll(in *instance, s stack) error {
	type subscription struct {
		userData uint64
		kind     uint8
		_        [15]byte
		timeout  uint64
		_        uint64
		flags    uint16
		_        [6]byte
	}
	type event struct {
		userData uint64
		errno    uint16
		kind     uint8
		_        [21]byte
	}
	const clock, absolute = 0, 1
	if s.u32(2) == 0 {
		return returnErrno(errnoInvalid)(in, s)
	}
	if err := in.charge(10 * int64(s.u32(2))); err != nil {
		return err
	}
	subscriptions, err := view[subscription](in, s.u32(0), s.u32(2))
	if err != nil {
		return err
	}
	first := subscriptions[0]
	wait := uint64(math.MaxUint64)
	for _, sub := range subscriptions {
		after := sub.timeout
		if sub.kind != clock {
			after = 0
		} else if sub.flags&absolute != 0 {
			after -= min(after, in.nanotime)
		}
		if after < wait {
			first, wait = sub, after
		}
	}
	in.nanotime += min(wait, math.MaxInt64-in.nanotime)
	events, count := s.u32(1), s.u32(3)
	happened := event{userData: first.userData, kind: first.kind}
	if first.kind != clock {
		happened.errno = errnoBadFile
	}
	if err := storeResult(in, s, events, happened); err != nil {
		return err
	}
	return storeResult(in, s, count, uint32(1))
}

// randomBytes gives every instance the same stream.
func randomBytes(in *instance, s stack) error {
	bytes, err := chargedBytes(in, s.u32(0), s.u32(1))
	if err != nil {
		return err
	}
	if in.entropy == nil {
		in.entropy = rand.NewPCG(1, 2)
	}
	for len(bytes) > 0 {
		var word [8]byte
		binary.LittleEndian.PutUint64(word[:], in.entropy.Uint64())
		n := copy(bytes, word[:])
		bytes = bytes[n:]
	}
	s.returnInt(errnoNone)
	return nil
}

func writeFile(in *instance, s stack) error {
	if file := s.u32(0); file == 0 || file >= standardFiles {
		return returnErrno(errnoBadFile)(in, s)
	}
	if err := in.charge(10 * int64(s.u32(2))); err != nil {
		return err
	}
	parts, err := view[struct{ pointer, length uint32 }](in, s.u32(1), s.u32(2))
	if err != nil {
		return err
	}
	var written uint32
	for _, part := range parts {
		bytes, err := view[byte](in, part.pointer, part.length)
		if err != nil {
			return err
		}
		if err := in.charge(100 * int64(min(len(bytes), maxOutputBytes))); err != nil {
			return err
		}
		in.output.write(bytes)
		written += part.length
	}
	return storeResult(in, s, s.u32(3), written)
}

func readFile(in *instance, s stack) error {
	if s.u32(0) != 0 {
		return returnErrno(errnoBadFile)(in, s)
	}
	return storeResult(in, s, s.u32(3), uint32(0))
}

func describeFile(in *instance, s stack) error {
	if s.u32(0) >= standardFiles {
		return returnErrno(errnoBadFile)(in, s)
	}
	const characterDevice, mayRead, mayWrite = 2, 1 << 1, 1 << 6
	return storeResult(in, s, s.u32(1), [3]uint64{characterDevice, mayRead | mayWrite})
}
