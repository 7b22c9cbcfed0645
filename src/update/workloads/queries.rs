//! The ways to list the pods of some workloads, from the fewest requests to the most.
//!
//! Nothing says beforehand how many pods a list has. So a way is given up once it has cost more than the next one would.

use crate::api::{Labels, PodQuery};
use std::collections::{BTreeMap, BTreeSet};

/// A request costs about as much as this many pods in a reply.
const PODS_A_REQUEST: usize = 100;

/// How long a selector's values may be in all. Proxies take a URL of 8 KiB.
const SELECTOR_LENGTH: usize = 6000;

/// For each namespace, the labels of each set of pods that is wanted. Empty labels stand for all its pods.
pub type Wanted<'a> = BTreeMap<&'a str, Vec<&'a Labels>>;

pub struct ListStrategy<'a> {
    pub queries: Vec<PodQuery<'a>>,
    /// Past this many pods that are of no interest, the next way is cheaper.
    pub most_waste: usize,
}

/// One list of the whole cluster for each set of label keys, if that is fewer than one for each namespace.
pub fn across_namespaces<'a>(wanted: &Wanted<'_>) -> Option<ListStrategy<'a>> {
    let queries = by_labels(None, wanted.values().flatten().copied())?;
    // The server has to look at every pod for these.
    (queries.len() * 4 < wanted.len()).then_some(ListStrategy {
        queries,
        most_waste: wanted.len() * PODS_A_REQUEST,
    })
}

/// The whole namespace; and, if the labels are known, lists by them.
pub fn within<'a>(namespace: &'a str, labels: &[&Labels]) -> (ListStrategy<'a>, Option<ListStrategy<'a>>) {
    let by_labels = by_labels(Some(namespace), labels.iter().copied());
    let whole = ListStrategy {
        queries: vec![PodQuery {
            namespace: Some(namespace),
            labels: String::new(),
        }],
        most_waste: by_labels
            .as_ref()
            .map_or(usize::MAX, |queries| queries.len() * PODS_A_REQUEST),
    };
    let most_waste = usize::MAX;
    (whole, by_labels.map(|queries| ListStrategy { queries, most_waste }))
}

/// Sets that have the same keys share a query: `app in (a,b),tier in (x,y)`. It may match more than they do.
fn by_labels<'a, 'l>(namespace: Option<&'a str>, sets: impl Iterator<Item = &'l Labels>) -> Option<Vec<PodQuery<'a>>> {
    let mut by_keys = BTreeMap::<Vec<&String>, Vec<&Labels>>::new();
    for labels in sets {
        by_keys.entry(labels.keys().collect()).or_default().push(labels);
    }
    let mut queries = Vec::new();
    for (keys, sets) in &by_keys {
        keys.first()?;
        // In a URL, the comma after a value takes three characters.
        let length = |labels: &&Labels| labels.values().map(|value| value.len() + 3).sum::<usize>();
        let longest = sets.iter().map(length).max()?;
        for sets in sets.chunks(SELECTOR_LENGTH.div_ceil(longest)) {
            let term = |key: &&String| {
                let values = BTreeSet::from_iter(sets.iter().filter_map(|labels| labels.get(*key)).map(String::as_str));
                format!("{key} in ({})", Vec::from_iter(values).join(","))
            };
            let labels = Vec::from_iter(keys.iter().map(term)).join(",");
            queries.push(PodQuery { namespace, labels });
        }
    }
    Some(queries)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sets_with_the_same_keys_share_a_query_and_an_unknown_set_allows_none() {
        let set = |pairs: &[(&str, &str)]| {
            Labels::from_iter(pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())))
        };
        let sets = [
            set(&[("app", "b")]),
            set(&[("app", "a")]),
            set(&[("app", "c"), ("tier", "x")]),
            set(&[]),
        ];
        let labels = |count: usize| {
            Some(Vec::from_iter(
                by_labels(None, sets[..count].iter())?.into_iter().map(|it| it.labels),
            ))
        };
        assert_eq!(labels(3).unwrap(), ["app in (a,b)", "app in (c),tier in (x)"]);
        assert_eq!(labels(4), None);
    }
}
