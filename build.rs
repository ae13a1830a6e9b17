//! Links the Z3 library that `tools/setup` installed, and records its folder in the binary so that
//! it runs from anywhere with no environment.

use std::{env, path::PathBuf};

fn main() {
    println!("cargo::rerun-if-env-changed=BIMAP_Z3_DIR");
    println!("cargo::rerun-if-changed=templates");
    println!("cargo::rerun-if-changed=specs/profiles");
    let installed =
        env::var_os("BIMAP_Z3_DIR").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".local/share/bimap/z3")));
    match installed.map(|folder| folder.join("z3/lib")) {
        Some(lib) if lib.join("libz3.so").exists() => {
            println!("cargo::rustc-link-search=native={}", lib.display());
            println!("cargo::rustc-link-arg=-Wl,-rpath,{}", lib.display());
        }
        _ => println!("cargo::error=Z3 is missing: run tools/setup, or set BIMAP_Z3_DIR"),
    }
}
