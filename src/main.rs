fn main() -> std::process::ExitCode {
    bimap::cli::main()
}
