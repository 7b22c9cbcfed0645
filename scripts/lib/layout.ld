SECTIONS {
  /* A panic aborts, so Rust code never unwinds. Its tables for that would be a fourteenth of the binary. */
  /DISCARD/ : { *.rcgu.o(.eh_frame) }

  /* The kernel maps code in blocks, so what a command never runs costs it memory if it lies among what it does run. */
  .text.update : {
    *(.text.*node_gate6update* .text.*node_gate..update*)
    *(.text.*node_gate5state* .text.*node_gate..state*)
  }
  .text.other_commands : {
    *(.text.*node_gate5fleet* .text.*node_gate..fleet*)
    *(.text.*node_gate10deregister* .text.*node_gate..deregister*)
    *(.text.*node_gate6health5saved* .text.*node_gate..health..saved*)
  }
  .text.seldom : {
    *(.text.*annotate_snippets* .text.*clap_builder6output* .text.*clap_builder5error* .text.*strsim*)
    *(.text.*k8s_openapi3api* .text.*k8s_openapi..api..* .text.*rustls6client5tls12* .text.*rustls..client..tls12*)
    *(.text.*encoding_rs[0-9]* .text.*tokio7process* .text.*backtrace* .text.*gimli* .text.*addr2line* .text.*rustc_demangle*)
  }
} INSERT AFTER .text;
