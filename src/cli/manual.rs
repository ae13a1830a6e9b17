//! `bimap completions` and `bimap man`

use clap::CommandFactory;
use clap_mangen::Man;

use super::{options::Cli, printing::print};

pub fn completions(shell: clap_complete::Shell) {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "bimap", &mut script);
    print(&script);
}

/// One page, with each command in full rather than a pointer to a page of its own.
pub fn page() {
    let (whole, mut page) = (Cli::command().disable_help_subcommand(true), Vec::new());
    let man = Man::new(whole.clone());
    let mut write = || {
        man.render_title(&mut page)?;
        man.render_name_section(&mut page)?;
        man.render_synopsis_section(&mut page)?;
        page.extend(b".SH COMMANDS\n");
        for command in whole.get_subcommands() {
            let command = command.clone().bin_name(format!("bimap {}", command.get_name())).disable_help_flag(true);
            let help =
                command.term_width(70).help_template("{usage}\n\n{about}\n\n{all-args}{after-help}").render_help();
            let mut roff = clap_mangen::roff::Roff::new();
            let help = help.to_string();
            let (usage, rest) = help.split_once('\n').unwrap_or((&help, ""));
            roff.control("SS", [usage])
                .control("nf", [])
                .text([clap_mangen::roff::roman(rest.trim())])
                .control("fi", []);
            roff.to_writer(&mut page)?;
        }
        man.render_options_section(&mut page)?;
        page.extend(b".nf\n");
        man.render_extra_section(&mut page)
    };
    write().expect("writing to memory does not fail");
    print(&page);
}
