"""The baseline: openSMILE's ComParE 2016 features and scikit-learn's linear SVM, on one thread.

Prints one JSON object. The times are CPU seconds without imports and decoding. The folds are the
manifest's ``fold`` column, or otherwise one per speaker.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import opensmile
import polars as pl
from sklearn import metrics
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from cryctl import RATE, Floats
from cryctl.audio.samples import read_audio, read_segments

MAX_SAMPLE = 1 - 2**-15
"""openSMILE converts to 16 bits without clipping."""


def read_clips(manifest: Path, table: pl.DataFrame) -> list[Floats]:
    clips = {}
    for (name,), rows in table.with_row_index().group_by("path"):
        path, indices = manifest.parent / name, rows["index"]
        if "start" in rows:
            ranges = rows.select(pl.col("start", "end").cast(float)).rows()
            clips |= {indices[position]: clip for position, clip in read_segments(path, ranges)}
        else:
            clips |= dict.fromkeys(indices, read_audio(path))
    return [clips[index].clip(-1, MAX_SAMPLE) for index in range(table.height)]


def cross_validate(features: Floats, table: pl.DataFrame) -> dict[str, float]:
    labels = table["label"].to_numpy()
    groups = table["fold" if "fold" in table else "speaker"].to_numpy()
    is_binary = table["label"].n_unique() == 2
    predicted, margins = np.empty_like(labels), np.empty(len(labels))
    for train, test in LeaveOneGroupOut().split(features, groups=groups):
        svm = SVC(kernel="linear", C=0.001, class_weight="balanced")
        pipeline = make_pipeline(StandardScaler(), svm).fit(features[train], labels[train])
        predicted[test] = pipeline.predict(features[test])
        if is_binary:
            margins[test] = pipeline.decision_function(features[test])
    scores = {
        "accuracy": metrics.accuracy_score(labels, predicted),
        "uar": metrics.recall_score(labels, predicted, average="macro"),
    }
    return scores | ({"auc": metrics.roc_auc_score(labels, margins)} if is_binary else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--extract-only", action="store_true")
    arguments = parser.parse_args()
    table = pl.read_csv(arguments.manifest, infer_schema=False)
    clips = read_clips(arguments.manifest, table)
    extractor = opensmile.Smile(opensmile.FeatureSet.ComParE_2016)
    with threadpool_limits(1):
        start = time.process_time()
        features = np.stack([extractor(clip, RATE).reshape(-1) for clip in clips])
        result = {"extract_cpu_s": time.process_time() - start}
        if not arguments.extract_only:
            start = time.process_time()
            result |= cross_validate(np.nan_to_num(features), table)
            result["eval_cpu_s"] = time.process_time() - start
    print(json.dumps(result))


if __name__ == "__main__":
    main()
