//! The paper's comparison, on a generated clip.

use normsgd::compare::{self, Grid};
use normsgd::{Silent, lowrank};
use normsgd_video::Clip;

#[test]
fn on_video_norm_sgd_has_a_lower_rank_than_prox_sgd() {
    let clip = Clip::new(10, 8, 24);
    let levels: Vec<u8> = (0..clip.frames).flat_map(|t| clip.frame(t).0).collect();
    let frames = lowrank::Matrix::new(&levels[..], clip.frames, clip.shape.bytes()).unwrap();
    let settings = lowrank::Settings { batch: 4, ..Default::default() };
    let grid = Grid { decades: 1, seeds: 1, ..Grid::default() };
    let found = compare::lowrank(frames, &settings, &grid, &Silent).unwrap();
    let [norm, prox] = [0, 1].map(|m| found.methods[m].best().ends[0].unwrap());
    assert!(norm.structure < prox.structure, "{norm:?} {prox:?}");
    assert!(found.optimum.objective < norm.objective.min(prox.objective));
}
