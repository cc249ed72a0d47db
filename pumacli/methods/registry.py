"""Every method, by name. A method's module is imported only when it is used."""

from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

from pumacli.errors import UsageError, closest

DEFAULT_METHOD = "auto"


@dataclass(frozen=True)
class Method:
    """`gpu_cells` is the rows times features from which a GPU is chosen, or None if the method never uses one.

    `logits` says that scores are trained as log-odds of a row's class, so calibration keeps their spacing.
    One that `has_views` judges a series against expected values, and takes `--watch` and `--context`.
    """

    module: str
    summary: str
    needs_flags: bool = True
    logits: bool = False
    gpu_cells: float | None = None
    has_views: bool = False

    def load(self) -> ModuleType:
        return import_module(f"pumacli.methods.{self.module}")


_WIDE = 2e7  # below this, importing torch alone takes longer than the whole fit does in NumPy
METHODS = {
    "auto": Method(
        "auto.blend", "novelty, blended with what the flags teach (the default)", gpu_cells=_WIDE, has_views=True
    ),
    "novelty": Method("novelty", "how unlike the past a window is; needs no flags", needs_flags=False, has_views=True),
    "puma": Method(
        "puma.training", "an autoencoder that learns from flagged bags (Perini et al. 2023)", gpu_cells=_WIDE
    ),
    "vae-pu": Method("vae.plain", "generates the unlabelled positives (Na et al. 2020)", logits=True, gpu_cells=0),
    "vae-pu-occ": Method("vae.occ", "VAE-PU with a one-class step, for biased labels", logits=True, gpu_cells=0),
    "iae": Method("baselines.iae", "inexact autoencoder (Iwata et al. 2020)", gpu_cells=_WIDE),
    "rf": Method("baselines.rf", "random forest; rows take their bag's label"),
    "cif": Method("baselines.cif", "isolation forest, Platt-scaled on bags with reliable negatives"),
    "puif": Method("baselines.puif", "isolation forest, scaled by PU logistic regression (Jaskie et al. 2019)"),
    "pu-skc": Method("baselines.pu_skc", "set kernel under the unbiased PU risk (Bao et al. 2018); bags only"),
    "pumil": Method("baselines.pumil", "SVM on each bag's most positive row (Wu et al. 2014); bags only"),
    "lsdd": Method("baselines.lsdd", "density difference (Sugiyama et al. 2013); bags only"),
    "dsdd": Method("baselines.dsdd", "sign of the density difference (du Plessis et al. 2013); bags only"),
    "upu": Method("baselines.upu", "network, unbiased PU risk (du Plessis et al. 2015)", logits=True, gpu_cells=0),
    "nnpu": Method("baselines.nnpu", "network, non-negative PU risk (Kiryo et al. 2017)", logits=True, gpu_cells=0),
    "sar-em": Method(
        "baselines.sar_em", "logistic class and propensity models, by EM (Bekker et al. 2019)", logits=True
    ),
    "lbe": Method("baselines.lbe", "the same with small networks (Gong et al. 2021)", logits=True, gpu_cells=0),
    "iforest": Method("baselines.iforest", "isolation forest (Liu et al. 2008); ignores flags", needs_flags=False),
    "ecod": Method("baselines.ecod", "tail frequencies of features (Li et al. 2022); ignores flags", needs_flags=False),
}


def find_method(name: str) -> Method:
    if name not in METHODS:
        raise UsageError(f'--method "{name}" is unknown.{closest(name, METHODS)} `puad methods` lists them all.')
    return METHODS[name]
