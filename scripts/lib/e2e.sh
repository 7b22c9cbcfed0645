# shellcheck shell=bash
# Builds the end-to-end tests, and picks among them by how their names begin. Cargo's filters match anywhere in a name.

# Sets e2e_program and e2e_names. The program is run without Cargo, which would wait for a build in the background.
build_e2e() {
  [[ -z ${e2e_program:-} ]] || return 0
  e2e_program=$(cargo test --locked --test e2e --no-run --message-format json-render-diagnostics |
    sed -n 's|.*"executable":"\([^"]*/e2e-[^"]*\)".*|\1|p')
  e2e_names=$("$e2e_program" --list | sed -n 's/: test$//p')
}

# select_tests PREFIX... [-PREFIX...]: prints their names.
select_tests() {
  local prefix selected=
  for prefix; do
    grep -q "^${prefix#-}" <<<"$e2e_names" || die "no end-to-end test begins with ${prefix#-}. Mend scripts/lib/parts.sh"
    if [[ $prefix == -* ]]; then
      selected=$(sed "/^${prefix#-}/d" <<<"$selected")
    else
      selected+=$'\n'$(grep "^$prefix" <<<"$e2e_names")
    fi
  done
  grep . <<<"$selected" || die "no end-to-end test is left of $*. Mend scripts/lib/parts.sh"
}

# require_every_test NAMES: fails if a test is not among them, or if a file's tests are not even compiled.
require_every_test() {
  local forgotten file module
  forgotten=$(comm -23 <(sort <<<"$e2e_names") <(sort <<<"$1"))
  [[ -z $forgotten ]] || die "these tests are in no part of scripts/lib/parts.sh:"$'\n'"$forgotten"
  while read -r file; do
    module=$(sed -E 's|^tests/e2e/||; s|(/mod)?\.rs$||; s|/|::|g' <<<"$file")
    grep -q "^$module::" <<<"$e2e_names" || die "the tests in $file never run, since no mod line names it"
  done < <(grep -rlF '#[test]' tests/e2e)
}
