"""What the report has room for. These bounds keep its size and time apart from the input's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from covey.arrays import Floats, Ints
from covey.features.preparation import NumberFeature
from covey.segmentation.findings import NumberProfile, Profile, Segment
from covey.segmentation.result import Segmentation

MOST_SEGMENTS = 30
_SAMPLED_ROWS = 20_000
_SAMPLED_CELLS = 2_000_000
_LEAST_PER_SEGMENT = 40


@dataclass(frozen=True)
class Selection:
    """A segmentation, with the segments, features and rows to show of it."""

    run: Segmentation

    @cached_property
    def segments(self) -> dict[int, Segment]:
        """The largest segments, by position."""
        segments = self.run.segments
        by_size = sorted(range(len(segments)), key=lambda i: -segments[i].profile.size)
        return {i: segments[i] for i in sorted(by_size[:MOST_SEGMENTS])}

    @cached_property
    def filled(self) -> dict[int, Segment]:
        """Those of them that have members. Under a saved model, some may not."""
        return {i: segment for i, segment in self.segments.items() if segment.profile.size}

    @cached_property
    def separation(self) -> Floats:
        """For each numeric feature, the share of its variance that lies between segments."""
        profiles = [segment.profile for segment in self.run.segments]
        contrasts = np.array([[number.contrast for number in p.numbers] for p in profiles])
        return np.array([p.share for p in profiles]) @ np.nan_to_num(contrasts) ** 2

    @cached_property
    def _ranked(self) -> list[tuple[int, NumberFeature]]:
        numbers = self.run.model.preparation.numbers
        order = np.argsort(-self.separation, kind="stable").tolist()
        return [(index, numbers[index]) for index in order if not numbers[index].flag]

    def measures(self, most: int) -> list[NumberFeature]:
        """The numeric features that separate the segments best, in the model's order."""
        return [feature for _, feature in sorted(self._ranked[:most])]

    def figures(self, profile: Profile, feature: NumberFeature) -> NumberProfile:
        """A profile's figures for one of the `measures`."""
        return profile.numbers[next(index for index, known in self._ranked if known is feature)]

    @cached_property
    def rows(self) -> Ints:
        """All rows, or a random sample that holds every segment. In random order."""
        positions, rng = self.run.positions, np.random.default_rng(0)
        size = min(len(positions), _SAMPLED_ROWS, _SAMPLED_CELLS // self.run.prepared.shape[1])
        parts = [rng.choice(len(positions), size, replace=False)]
        for position, segment in self.filled.items():
            if segment.profile.share * size < _LEAST_PER_SEGMENT:
                members = np.setdiff1d(np.flatnonzero(positions == position), parts[0])
                parts.append(rng.permutation(members)[:_LEAST_PER_SEGMENT])
        return np.concatenate(parts)

    @cached_property
    def members(self) -> dict[int, Ints]:
        """For each filled segment, and -1 for noise, the places of its members in `rows`."""
        positions = self.run.positions[self.rows]
        return {i: np.flatnonzero(positions == i) for i in (-1, *self.filled)}

    def values(self, feature: NumberFeature) -> Floats:
        """A feature at `rows`, in the user's units. NaN where it is missing."""
        return self.run.features[feature.column].gather(self.rows).to_numpy().astype(float)
