"""Trains one model per fold, and collects its predictions for the fold's test clips."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from cryctl.evaluation.folds import Fold, FoldPlan
from cryctl.evaluation.prediction_tables import build_predictions_table
from cryctl.evaluation.results import Result, TuningSummary
from cryctl.features.extraction import Extraction
from cryctl.plugin.contracts import Doubles, Predictions, Region, Run
from cryctl.progress import show_progress
from cryctl.training.dataset import UNLABELLED, Dataset
from cryctl.training.identity import encode_speakers
from cryctl.training.trainer import Trainer
from cryctl.training.tuning import Candidate, TuningResult, fit_best_candidate
from cryctl.workers import Workers


@dataclass(frozen=True)
class _FoldOutput:
    """What a worker returns in place of its model, which need not be picklable."""

    probabilities: Doubles
    tuning: TuningResult | None
    regions: Sequence[Region] = ()
    description: Sequence[str] = ()


@dataclass(frozen=True)
class _FoldRunner:
    """The picklable function that trains and tests one fold."""

    dataset: Dataset
    candidates: Sequence[Candidate]

    def __call__(self, job: tuple[Fold, Run, bool]) -> _FoldOutput:
        fold, run, is_described = job
        trainer = Trainer(self.dataset, fold.train, run.seed)
        fitted, tuning = fit_best_candidate(trainer, self.candidates, run)
        probabilities = np.zeros((len(fold.test), len(self.dataset.classes)))
        probabilities[:, trainer.class_indices] = fitted.predict_clips(self.dataset, fold.test)
        if not is_described:
            return _FoldOutput(probabilities, tuning)
        classes = [self.dataset.classes[index] for index in trainer.class_indices.tolist()]
        return _FoldOutput(probabilities, tuning, fitted.regions(), fitted.describe(classes))


@dataclass
class CrossValidator:
    """Evaluates learners on the same folds. ``clips``, ``identity`` and ``dataset`` are aligned."""

    clips: pl.DataFrame
    identity: pl.DataFrame
    dataset: Dataset
    extraction: Extraction
    plan: FoldPlan
    workers: Workers
    seed: int

    def evaluate_candidates(self, name: str, candidates: Sequence[Candidate]) -> list[Result]:
        """Return the unscored result of one classifier, or one for each partition."""
        outputs = dict(zip(self.plan.folds, self._run_folds(name, candidates), strict=True))
        if not self.plan.is_partitioned:
            return [self._build_result(name, candidates, outputs)]
        return [
            replace(self._build_result(name, candidates, {fold: output}), partition=fold.name)
            for fold, output in outputs.items()
        ]

    def _run_folds(self, name: str, candidates: Sequence[Candidate]) -> list[_FoldOutput]:
        folds, workers = self.plan.folds, self.workers
        fractions_done = [0.0] * len(folds)
        with show_progress(f"Cross-validating {name}") as report:

            def make_job(index: int) -> tuple[Fold, Run, bool]:
                def report_progress(done: float, note: str) -> None:
                    workers.check_stopped()
                    fractions_done[index] = done
                    report(sum(fractions_done) / len(folds), note)

                local_run = Run(self.seed, max(1, workers.jobs // len(folds)), report_progress)
                run = Run(self.seed) if workers.remote else local_run
                return folds[index], run, index == 0 or self.plan.is_partitioned

            run = Run(self.seed, workers.jobs, lambda done, _: report(0, f"preparing, {done:.0%}"))
            self.dataset = self.dataset.prepare_inputs((c.learner for c in candidates), run)
            jobs, outputs = map(make_job, range(len(folds))), []
            for index, output in enumerate(
                workers.map(_FoldRunner(self.dataset, candidates), jobs)
            ):
                outputs.append(output)
                fractions_done[index] = 1
                report(sum(fractions_done) / len(folds), f"{index + 1} of {len(folds)} folds")
        return outputs

    def _build_result(
        self, name: str, candidates: Sequence[Candidate], outputs: Mapping[Fold, _FoldOutput]
    ) -> Result:
        """Pool the outputs of some folds, with the clips in the manifest's order."""
        rows = np.concatenate([fold.test for fold in outputs])
        probabilities = np.concatenate([output.probabilities for output in outputs.values()])
        rows, probabilities = np.sort(rows), probabilities[rows.argsort()]
        is_labelled = self.dataset.labels[rows] != UNLABELLED
        scored_rows, scored = rows[is_labelled], probabilities[is_labelled]
        first = next(iter(outputs.values()))
        learner = candidates[first.tuning.best_index if first.tuning else 0].learner
        searches = {fold.name: output.tuning for fold, output in outputs.items() if output.tuning}
        return Result(
            name,
            self.dataset.classes,
            build_predictions_table(self.clips[rows], self.dataset.classes, probabilities),
            Predictions(self.dataset.labels[scored_rows], scored.argmax(axis=1), scored),
            encode_speakers(self.identity[scored_rows], "name"),
            folds=len(outputs),
            near_duplicates=_sum_near_duplicates(outputs),
            tuning=TuningSummary([c.values for c in candidates], searches) if searches else None,
            recipe=learner.build_recipe(self.extraction),
            streams=learner.get_all_streams(),
            regions=first.regions,
            description=first.description,
        )


def _sum_near_duplicates(folds: Iterable[Fold]) -> int | None:
    counts = [fold.near_duplicates for fold in folds if fold.near_duplicates is not None]
    return sum(counts) if counts else None
