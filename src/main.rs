//! The `lqflow` command.

fn main() -> std::process::ExitCode {
    lqflow::cli::main()
}
