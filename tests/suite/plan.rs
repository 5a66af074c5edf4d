use lqflow::lattice::volume;
use lqflow::run::Planner;

#[test]
fn every_rank_count_gets_a_plan_that_places_every_chain_once() {
    for (size, lanes, chains) in
        [([16; 4], 8, 3), ([4; 4], 16, 1), ([10, 10, 10, 20], 16, 2), ([24, 24, 24, 6], 4, 7)]
    {
        let planner = Planner::new(size, lanes, chains);
        for ranks in 1..=70 {
            let plan = planner.plan(ranks).unwrap();
            assert!(
                plan.subgroups.iter().flat_map(|subgroup| subgroup.chains.clone()).eq(0..chains)
            );
            assert!(
                plan.subgroups
                    .iter()
                    .flat_map(|subgroup| subgroup.ranks.clone())
                    .eq(0..ranks - plan.idle())
            );
            for subgroup in &plan.subgroups {
                assert_eq!(volume(subgroup.decomposition.grid), subgroup.ranks.len());
                assert!(
                    !subgroup.chains.is_empty() && (ranks < chains || subgroup.chains.len() == 1)
                );
            }
        }
    }
}

#[test]
fn the_main_job_keeps_all_ranks_busy_and_balanced() {
    for lanes in [2, 4, 8, 16] {
        let planner = Planner::new([16; 4], lanes, 3);
        let sizes = |ranks| {
            planner
                .plan(ranks)
                .unwrap()
                .subgroups
                .iter()
                .map(|subgroup| subgroup.ranks.len())
                .collect::<Vec<_>>()
        };
        assert_eq!((sizes(2), sizes(6)), (vec![2], vec![2, 2, 2]));
        assert!(
            sizes(64).iter().sum::<usize>() == 64 && sizes(64).iter().all(|&ranks| ranks >= 16)
        );
    }
}

#[test]
fn idle_ranks_come_with_better_counts() {
    let planner = Planner::new([16; 4], 8, 1);
    assert_eq!(planner.plan(17).unwrap().idle(), 1);
    assert_eq!(planner.better_counts(17), [16, 18]);
}
