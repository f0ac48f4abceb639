"""The plugins that ship with cryctl, registered through the same hooks as any package."""

from cryctl.plugin.hooks import Component, hookimpl


@hookimpl
def cryctl_extractors() -> list[Component]:
    return [
        Component(
            "compare",
            "cryctl.extractors.compare:Compare",
            "ComParE 2016: 6373 functionals, and 130 descriptors every 10 ms.",
            ("compare", "compare_frames"),
        ),
        Component(
            "auditory",
            "cryctl.extractors.auditory:Auditory",
            "Sones at three time scales, MFCC, LPCC, a fine spectrum, pitch and voice.",
            ("sones_32", "sones_64", "sones_128", "mfcc", "lpcc", "spectrum", "pitch", "voice"),
        ),
        Component(
            "timbral",
            "cryctl.extractors.timbral:Timbral",
            "MFCC, LPCC, zero crossings, centroid and roll-off, frame by frame.",
        ),
        Component(
            "spectrogram",
            "cryctl.extractors.spectrogram:Spectrogram",
            "Log-mel spectrogram of the telephone band, resolving harmonics.",
        ),
        Component(
            "cry",
            "cryctl.extractors.cry:Cry",
            "Duration, pitch, energy, voicing and melody of the single cries in a clip.",
        ),
    ]


@hookimpl
def cryctl_classifiers() -> list[Component]:
    package = "cryctl.classifiers"
    return [
        Component("svm", f"{package}.svm:Svm", "Linear support vector machine."),
        Component("mlp", f"{package}.networks:Mlp", "Two-layer network over vectors."),
        Component("bilstm", f"{package}.networks:Bilstm", "Bidirectional LSTM over frames."),
        Component("combined", f"{package}.networks:Combined", "The MLP and BiLSTM in one network."),
        Component("cnn", f"{package}.cnn:Cnn", "Convolutional network, for event detection."),
        Component("stbf", f"{package}.stbf:Stbf", "Spectro-temporal box filters with GentleBoost."),
        Component("cart", f"{package}.cart:Cart", "A readable decision tree on six cry measures."),
        Component(
            "simple-summary",
            f"{package}.simple_summary:SimpleSummary",
            "Ruvolo's baseline: an SVM on the means and deviations of frames.",
        ),
        Component(
            "intermediate",
            f"{package}.intermediate:Intermediate",
            "Ruvolo's baseline: AdaBoost on box filters, averaged over the clip.",
        ),
        Component(
            "fusion", f"{package}.fusion:Fusion", "Weighted late fusion of several classifiers."
        ),
    ]


@hookimpl
def cryctl_evaluators() -> list[Component]:
    package = "cryctl.evaluators"
    return [
        Component("uar", f"{package}.counts:Uar", "Unweighted average recall."),
        Component(
            "uarmax", f"{package}.uarmax:UarMax", "UAR after the best reweighting; optimistic."
        ),
        Component(
            "accuracy", f"{package}.counts:Accuracy", "The fraction of clips classified correctly."
        ),
        Component("f1", f"{package}.counts:F1", "F1, averaged over the classes."),
        Component(
            "auc", f"{package}.auc:Auc", "Area under the ROC curve, averaged over the classes."
        ),
    ]


@hookimpl
def cryctl_models() -> list[Component]:
    return [Component("cry", "cryctl.detection.built_in:MODEL_PATH", "The default cry detector.")]
