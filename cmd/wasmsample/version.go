package main

import (
	"cmp"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wasmsample/wasmsample/internal/bundled"
	"github.com/wasmsample/wasmsample/internal/kernel"
	"github.com/wasmsample/wasmsample/llama"
)

// release is the version. The Makefile sets it when linking.
var release string

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return info.Main.Version
	}
	return release
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version, and the kernels, plugins and devices that this binary can use",
		Args:  cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			cmd.Printf("wasmsample %s (%s, %s/%s)\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			cmd.Println("kernels:", kernel.Name())
			cmd.Println("plugin ABI: 1")
			cmd.Println("bundled plugins:", strings.Join(bundled.Names(), ", "))
			if !llama.Available {
				cmd.Println("llama.cpp: no;", llama.ErrUnavailable)
				return
			}
			cmd.Println("llama.cpp: yes,", llama.Version())
			cpu, err := llama.CPU()
			if err != nil {
				cpu = "none; " + err.Error()
			}
			cmd.Println("processor:", cpu)
			cmd.Println("GPUs:", cmp.Or(strings.Join(llama.Devices(), ", "), "none"))
		},
	}
}
