"""Trains the detectors ``cry`` and ``homebank``. docs/model-card.md lists the inputs."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import cryctl
from cryctl.classifiers.cnn.network import Weights
from recipes.cry_detector.configuration import CRY, HOMEBANK, VALIDATION, DetectorConfig
from recipes.cry_detector.dataset import INDEX_NAME, PreparedDataset, Recording
from recipes.cry_detector.pipeline import Pipeline
from recipes.cry_detector.release import create_model
from recipes.cry_detector.sources import prepare_dataset

_TARGETS = ("validation", "cry", "homebank", "leave-one-out")


def main() -> None:
    parser = argparse.ArgumentParser("python -m recipes.cry_detector", description=__doc__)
    parser.add_argument("corpora", type=Path, help="the directory of corpora")
    parser.add_argument("debian", type=Path, help="the directory of extracted Debian packages")
    parser.add_argument("initial_model", type=Path, help="the detector of cryctl 0.1.0")
    parser.add_argument("directory", type=Path, help="receives the dataset, caches and models")
    parser.add_argument("--only", nargs="+", choices=_TARGETS, default=_TARGETS)
    arguments = parser.parse_args()

    dataset = PreparedDataset(arguments.directory)
    if not (dataset.directory / INDEX_NAME).exists():
        prepare_dataset(arguments.corpora, arguments.debian, dataset.directory)
    pipeline = Pipeline(dataset, arguments.initial_model)
    recordings, initial_model = dataset.list_recordings(), cryctl.load(arguments.initial_model)

    def save_model(
        name: str, config: DetectorConfig, weights: Weights, candidates: Sequence[Recording]
    ) -> None:
        sources = {source for category in config.stage.categories for source in category.sources}
        used = [one for one in candidates if one.is_trainable and one.category in sources]
        path = dataset.directory / f"{name}.cry"
        create_model(config, weights, initial_model, used).save(path)
        print(f"Wrote {path}.")

    training = [recording for recording in recordings if recording.partition == "train"]
    if "validation" in arguments.only:
        save_model("validation", VALIDATION, pipeline.train_base(), training)
    for config in CRY, HOMEBANK:
        if config.stage.name in arguments.only:
            save_model(config.stage.name, config, pipeline.fine_tune(config.stage), recordings)
    if "leave-one-out" in arguments.only:
        for infant in [one.group for one in recordings if one.category == "homebank"]:
            weights = pipeline.fine_tune(HOMEBANK.stage, infant)
            others = [recording for recording in training if recording.group != infant]
            save_model(f"homebank-{infant}", HOMEBANK, weights, others)


if __name__ == "__main__":
    main()
