/// Only the binary depends on the state of Git, so a commit rebuilds nothing else.
const CHECKED_OUT: &str = git_version::git_version!(
    args = ["--always", "--abbrev=12", "--exclude=*", "--dirty=-modified"],
    fallback = "unknown"
);

fn main() -> std::process::ExitCode {
    slabwise::cli::main(option_env!("SLABWISE_COMMIT").unwrap_or(CHECKED_OUT))
}
