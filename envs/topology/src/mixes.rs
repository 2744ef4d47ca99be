//! The env of a Grid2Op folder. Where its subfolders are environments, they take turns.

use rlgrid_core::{
    Action, Env, EnvSpec, Episode, Frame, Result, Signal, Snapshot, Split, Summary, Tick, require,
};

use crate::env::Saved;
use crate::settings::FolderSettings;
use crate::world::World;
use crate::{Topology, folder, signals};

pub(crate) struct Mixes {
    /// At least one, in name order.
    envs: Vec<Topology>,
    names: Vec<String>,
    playing: usize,
}

impl Mixes {
    pub fn open(mut settings: FolderSettings) -> Result<Self> {
        let mixes = folder::mixes(&settings)?;
        settings.cache_mib /= mixes.len() as u32;
        let names: Vec<String> = mixes.iter().flatten().cloned().collect();
        let mut envs: Vec<Topology> = Vec::new();
        for mix in mixes {
            let mut world = folder::open(FolderSettings { mix, ..settings.clone() })?;
            if let Some(first) = envs.first() {
                require!(
                    is_alike(&first.world, &world),
                    "the mixes `{}` and `{}` differ in their grids or their games; set `env.mix` \
                     to one of {}",
                    names[0],
                    names[envs.len()],
                    names.join(", ")
                );
                // The survey ranks unitary actions, which must mean the same in every mix.
                world.survey = first.world.survey.clone();
            }
            envs.push(Topology::shortlisted(world)?);
            settings.shortlist.clone_from(&envs[0].world.settings.shortlist);
            settings.shortlist_size = 0;
        }
        Ok(Self { envs, names, playing: 0 })
    }

    fn env(&mut self) -> &mut Topology {
        &mut self.envs[self.playing]
    }

    /// The mix and its own episode for each of a held-out split's episodes.
    fn roster(&self, split: Split) -> Vec<(usize, u64)> {
        let episodes = |(mix, env): (usize, &Topology)| {
            (0..env.world.episodes(split) as u64).map(move |index| (mix, index))
        };
        let mut roster: Vec<_> = self.envs.iter().enumerate().flat_map(episodes).collect();
        roster.sort_by_key(|&(mix, index)| (index, mix));
        roster
    }
}

fn is_alike(a: &World, b: &World) -> bool {
    let signals = |world| {
        let schema = signals::schema(world);
        schema.signals().map(|(at, info)| (at.range(), info.name.clone())).collect::<Vec<_>>()
    };
    let lines = |world: &World| -> Vec<_> {
        world.grid.lines.iter().map(|line| (line.admittance.mutual, line.limit_a)).collect()
    };
    a.grid.elements == b.grid.elements
        && lines(a) == lines(b)
        && signals(a) == signals(b)
        && a.extras.reward == b.extras.reward
        && a.extras.observation_groups == b.extras.observation_groups
}

impl Env for Mixes {
    fn spec(&self) -> EnvSpec {
        let mut spec = self.envs[0].spec();
        for other in self.envs[1..].iter().map(Env::spec) {
            spec.files.extend(other.files);
            spec.portions.extend(other.portions);
            spec.overlap = spec.overlap.or(other.overlap);
            spec.validation_episodes += other.validation_episodes;
            spec.test_episodes += other.test_episodes;
        }
        if let [first, _, ..] = &self.names[..] {
            spec.notes.push(format!(
                "the mixes {} take turns; constants, such as capacities, are those of {first}",
                self.names.join(", ")
            ));
        }
        spec
    }

    fn reset(&mut self, episode: &Episode, frame: &mut Frame) -> Result<()> {
        let (mut own, count) = (*episode, self.envs.len() as u64);
        (self.playing, own.index) = if episode.split == Split::Train || count == 1 {
            ((episode.index % count) as usize, episode.index / count)
        } else {
            let roster = self.roster(episode.split);
            roster[(episode.index % roster.len() as u64) as usize]
        };
        self.env().reset(&own, frame)
    }

    fn step(&mut self, action: Action, frame: &mut Frame) -> Result<Tick> {
        self.env().step(action, frame)
    }

    fn advance(&mut self, frame: &mut Frame) -> Result<Tick> {
        self.env().advance(frame)
    }

    fn play(&mut self, baseline: &str, frame: &mut Frame) -> Result<Tick> {
        self.env().play(baseline, frame)
    }

    fn suggest(&mut self, baseline: &str, action: &mut [f64]) -> Result<()> {
        self.env().suggest(baseline, action)
    }

    fn simulate(&mut self, action: Action) -> Result<f64> {
        Env::simulate(self.env(), action)
    }

    fn summarize(&mut self, summary: &mut Summary) -> Result<()> {
        self.env().summarize(summary)?;
        if let Some(scenario) = summary.scenario.as_mut().filter(|_| self.envs.len() > 1) {
            *scenario = format!("{}/{scenario}", self.names[self.playing]);
        }
        Ok(())
    }

    fn request(&mut self, wanted: &[Signal]) {
        self.envs.iter_mut().for_each(|env| env.request(wanted));
    }

    fn render(&self) -> Result<Option<String>> {
        self.envs[self.playing].render()
    }

    fn fork(&self) -> Option<Box<dyn Env>> {
        let envs = self.envs.iter().map(Topology::twin).collect();
        Some(Box::new(Self { envs, names: self.names.clone(), playing: 0 }))
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        if let [only] = &self.envs[..] {
            return only.save();
        }
        let all: Vec<Saved> = self.envs.iter().map(Topology::saved).collect();
        Snapshot::of(&(self.playing, all)).map(Some)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        if let [only] = &mut self.envs[..] {
            return only.restore(snapshot);
        }
        let (playing, all): (usize, Vec<Saved>) = snapshot.read()?;
        require!(all.len() == self.envs.len() && playing < all.len(), "the saved mixes are others");
        self.playing = playing;
        self.envs.iter_mut().zip(all).try_for_each(|(env, saved)| env.load(saved))
    }
}
