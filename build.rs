//! Links the Z3 library that `tools/setup` installed, and records its folder in the binary so that
//! it runs from anywhere with no environment. Also compiles the native run's runtime, to spare each run that.

#[path = "src/engine/native/runtime.rs"]
mod runtime;

use std::{
    env,
    error::Error,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed=BIMAP_Z3_DIR");
    println!("cargo::rerun-if-changed=templates");
    println!("cargo::rerun-if-changed=specs/profiles");
    link_z3();
    compile_runtime(Path::new(&env::var_os("OUT_DIR").ok_or("cargo did not set OUT_DIR")?))
}

fn link_z3() {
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

/// Leaves `runtime.o` empty if clang cannot make it here. Each run then tries for itself.
fn compile_runtime(folder: &Path) -> Result<(), Box<dyn Error>> {
    let mut templates = minijinja::Environment::new();
    templates.set_loader(minijinja::path_loader("templates"));
    let (source, object) = (folder.join("runtime.c"), folder.join("runtime.o"));
    fs::write(&source, templates.get_template("native/runtime.c")?.render(runtime::view())?)?;
    let mut clang = Command::new(env::var_os("BIMAP_CLANG").unwrap_or("clang".into()));
    let compiled = clang.args(runtime::PLAIN).arg("-c").arg(source).arg("-o").arg(&object).status();
    if !compiled.is_ok_and(|status| status.success()) {
        fs::write(object, [])?;
    }
    Ok(())
}
