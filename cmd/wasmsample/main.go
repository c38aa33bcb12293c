// Wasmsample samples tokens from a language model through native and WebAssembly stages.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	extism "github.com/extism/go-sdk"
	"github.com/spf13/cobra"

	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/host/wasm/apart"
)

// Exit codes.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

func main() {
	apart.Serve()
	extism.SetLogLevel(extism.LogLevelInfo) // the SDK has one level for the process, which starts as off
	wasm.SetPoolSize(0)                     // a command has one sequence, or charges each start to its tenant
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	os.Exit(execute(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// A failure is an error in doing the work. Any other error is one of usage, from parsing.
type failure struct{ error }

// work adapts the body of a command, and marks its errors as failures.
func work(run func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := run(cmd, args); err != nil {
			return failure{adviseOnLimit(err)}
		}
		return nil
	}
}

// group returns a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, SuggestionsMinimumDistance: 2,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
				return fmt.Errorf("unknown command %q; did you mean %q?", args[0], similar[0])
			}
			return fmt.Errorf("unknown command %q", args[0])
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			cmd.PrintErr(cmd.UsageString(), "\n")
			return errors.New("a command is required")
		},
	}
	cmd.AddCommand(commands...)
	return cmd
}

// exactly wants one argument for each description, and none empty.
func exactly(wanted ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != len(wanted) || slices.Contains(args, "") {
			return errors.New("give " + strings.Join(wanted, ", and then "))
		}
		return nil
	}
}

func rootCommand() *cobra.Command {
	root := group("wasmsample", "Sample tokens from a language model through native and WebAssembly stages",
		runCommand(), serveCommand(), tenantCommand(), backupCommand(), resetSecretKeyCommand(), sampleCommand(), traceCommand(), compareCommand(),
		benchCommand(), manifestCommand(), grammarCommand(), pluginCommand(), watermarkCommand(), stagesCommand(), versionCommand())
	root.Version = version()
	root.Flags().Bool("version", false, "print the version") // declared here to leave -v to --verbose
	root.PersistentFlags().BoolP("verbose", "v", false, "show llama.cpp's log, and plugins' gauges and stack traces")
	root.SilenceErrors, root.SilenceUsage = true, true
	return root
}

// refuseUnknownTopics corrects cobra's help and completion, which succeed on a name that they lack.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion":
			strict := group("", "")
			cmd.Args, cmd.RunE = strict.Args, strict.RunE
		case "help":
			cmd.Args = func(_ *cobra.Command, args []string) error {
				topic, rest, err := root.Find(args)
				return errors.Join(err, cobra.NoArgs(topic, rest))
			}
		}
	}
}

func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := rootCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	refuseUnknownTopics(root)
	refuseRepeatedNames(root)
	root.SetFlagErrorFunc(explainFlagError)

	cmd, err := root.ExecuteContextC(ctx)
	switch _, failed := errors.AsType[failure](err); {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "wasmsample: interrupted")
		return exitInterrupted
	case failed:
		fmt.Fprintln(stderr, "wasmsample:", err)
		return exitFailure
	}
	fmt.Fprintf(stderr, "wasmsample: %v\nSee '%s --help'.\n", err, cmd.CommandPath())
	return exitUsage
}
