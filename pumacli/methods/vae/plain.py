"""VAE-PU: a generator makes up the positives that went unlabelled, and the classifier g learns from them."""

import numpy as np

from pumacli.core.errors import UsageError
from pumacli.methods.monitored import MonitoredTask
from pumacli.methods.shared.nets import to_numpy
from pumacli.methods.shared.sample import PreparedTask, Sample
from pumacli.methods.task import Fit, Task
from pumacli.methods.vae.model import VaePu
from pumacli.methods.vae.settings import DEFAULTS, PAPER, VaeSettings

__all__ = ["DEFAULTS", "PAPER", "fit"]

PHASES = ("pretraining", "generator", "g", "generator and label loss", "both", "g")
PRETRAINING, GENERATOR, FIRST_G, WITH_LABEL_LOSS, BOTH, LAST_G = range(len(PHASES))


def fit(task: Task, settings: VaeSettings) -> Fit:
    if task.views:
        monitored = MonitoredTask.of(task)
        vae = train(task, monitored.whole_sample(), settings)
        return monitored.fit_on_generated(lambda sample: to_numpy(vae.generate(len(sample.labelled), sample.labelled)))
    prepared = PreparedTask.of(task, settings.components, settings.rows, settings.soften)
    return prepared.as_fit(task, train(task, prepared.sample, settings).classifier.network)


def train(task: Task, sample: Sample, settings: VaeSettings) -> VaePu:
    if len(settings.schedule) != len(PHASES) or not sum(settings.schedule):
        raise UsageError(f"schedule takes {len(PHASES)} numbers of epochs, for: {', '.join(PHASES)}.")
    vae, epochs = VaePu(sample, settings, task.rng), np.array(settings.schedule)
    steps = epochs * (settings.steps / epochs.sum() if settings.steps else sample.epoch_steps(settings.batch))
    phases = np.repeat(np.arange(len(PHASES)), np.ceil(steps).astype(int))
    for step in task.progress(range(len(phases)), "Training VAE-PU"):
        phase = phases[step]
        if phase != PRETRAINING and (step == 0 or phases[step - 1] == PRETRAINING):
            vae.fit_mixture()
        if phase == PRETRAINING:
            vae.pretrain_step()
        if phase in (GENERATOR, WITH_LABEL_LOSS, BOTH):
            vae.generator_step(label_loss=phase != GENERATOR)
        if phase in (FIRST_G, BOTH, LAST_G):
            vae.classifier_step()
    return vae
