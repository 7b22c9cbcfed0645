SECTIONS {
  /* A panic aborts, so Rust code never unwinds. Its tables for that would be a fourteenth of the binary. */
  /DISCARD/ : { EXCLUDE_FILE(*crt*.o) *(.eh_frame .gcc_except_table*) }

  /* The kernel maps code in blocks, so what a command never runs costs it memory if it lies among what it does run. */
  .text.update : {
    *(.text.*6update* .text.*9node_gate5state*)
    *(.text.*6object3pod* .text.*6object9container* .text.*6object9placement* .text.*6object6volume* .text.*6object7service*)
    *(.text.*6object8workload* .text.*6object7webhook* .text.*14resource_slice* .text.*17disruption_budget* .text.*3api9workloads*)
    *(.text.*4host5probe* .text.*4host8services* .text.*4host9empty_dir* .text.*4host11record_copy* .text.*6health7relapse*)
  }
  .text.other_commands : {
    *(.text.*5fleet* .text.*10deregister* .text.*6health5saved* .text.*9node_gate4hook* .text.*9manifests*)
    /* Only `check` reads Nodes from YAML. */
    *(.text.*serde_saphyr*3api6object* .text.*3api6object*serde_saphyr*)
  }
  .text.seldom : {
    *(.text.*annotate_snippets* .text.*clap_builder6output* .text.*clap_builder5error* .text.*strsim*)
    *(.text.*k8s_openapi*3api* .text.*rustls6client5tls12* .text.*7connect6plugin* .text.*4host5shell*)
    *(.text.*encoding_rs[0-9]* .text.*tokio7process* .text.*backtrace* .text.*unwind* .text.*miniz_oxide* .text.*gimli* .text.*addr2line* .text.*rustc_demangle*)
  }
} INSERT AFTER .text;
