"""VAE-PU's networks, and one training step of each."""

import numpy as np
import torch
from sklearn.mixture import GaussianMixture
from torch import Tensor, nn

from pumacli.methods.shared.classifier import Classifier
from pumacli.methods.shared.nets import Optimiser, draw, noise_like, perceptron, tensor, to_numpy
from pumacli.methods.shared.risks import called_positive, discrimination, pu_risk
from pumacli.methods.shared.sample import Sample
from pumacli.methods.vae import losses
from pumacli.methods.vae.settings import VaeSettings

CERTAIN = 20.0  # the cluster logit of a labelled row
MATCHED_AT_ONCE = 1000
MIXTURE_ROWS = 10_000
FEWEST_GENERATED = 512


class Generator(nn.Module):
    def __init__(self, width: int, settings: VaeSettings, rng: np.random.Generator) -> None:
        super().__init__()
        hidden, class_code, observation_code = settings.hidden, settings.class_code, settings.observation_code
        self.class_encoder = perceptron([width, *hidden, 2 * class_code], rng)
        self.observation_encoder = perceptron([width + 1, *hidden, 2 * observation_code], rng)
        self.decoder = perceptron([class_code + observation_code, *hidden[::-1], width], rng)
        self.observer = perceptron([observation_code, 1], rng)
        self.means = nn.Parameter(torch.zeros(2, class_code))
        self.log_variances = nn.Parameter(torch.zeros(2, class_code))
        self.noise = nn.Parameter(torch.full((1,), -2.0))

    def encode_class(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return _gaussian(self.class_encoder(x))

    def encode_observation(self, x: Tensor, labelled: Tensor) -> tuple[Tensor, Tensor]:
        return _gaussian(self.observation_encoder(torch.cat([x, labelled[:, None]], dim=1)))

    def decode(self, class_code: Tensor, observation_code: Tensor) -> Tensor:
        return self.decoder(torch.cat([class_code, observation_code], dim=1))


def _gaussian(output: Tensor) -> tuple[Tensor, Tensor]:
    mean, log_variance = output.chunk(2, dim=1)
    return mean, log_variance.clamp(-10, 6)


def nearest(points: Tensor, candidates: Tensor) -> Tensor:
    return ((candidates**2).sum(1) - 2 * points @ candidates.T).detach().argmin(dim=1)


class VaePu:
    """The sample stays on its device, and no training step reads anything back from it."""

    def __init__(self, sample: Sample, settings: VaeSettings, rng: np.random.Generator) -> None:
        self.sample, self.settings, self.rng = sample, settings, rng
        width, device = sample.labelled.shape[1], sample.labelled.device
        self.generator = Generator(width, settings, rng).to(device)
        self.discriminator = perceptron([width, settings.discriminator, 1], rng).to(device)
        self.generator_optimiser = Optimiser(self.generator, settings.rate)
        self.discriminator_optimiser = Optimiser(self.discriminator, settings.rate)
        self.classifier = Classifier(sample, settings.classifier, settings.classifier_rate, rng)
        # Rare labels get more than their share of a batch, so that every step sees some.
        self.few = int(settings.batch * np.clip(self.sample.labelled_share, 0.2, 0.5)) + 1
        self.many = settings.batch - self.few
        self.is_labelled = tensor(np.arange(settings.batch) < self.few, device)

    def _batch(self) -> Tensor:
        return torch.cat(
            [draw(self.sample.labelled, self.few, self.rng), draw(self.sample.unlabeled, self.many, self.rng)]
        )

    def _drawn_from(self, mean: Tensor, log_variance: Tensor) -> Tensor:
        return mean + torch.exp(0.5 * log_variance) * noise_like(mean, self.rng)

    def _reconstruction(self, x: Tensor, decoded: Tensor) -> Tensor:
        log_variance = self.generator.noise.clamp(min=-7) * self.settings.learn_variance
        return losses.reconstruction(x, decoded, log_variance)

    def pretrain_step(self) -> None:
        x, net = self._batch(), self.generator
        decoded = net.decode(net.encode_class(x)[0], net.encode_observation(x, self.is_labelled)[0])
        self.generator_optimiser.minimise(self._reconstruction(x, decoded).mean())

    def fit_mixture(self) -> None:
        """VaDE's prior on h_y. The component that holds most labelled rows is the positive one."""
        codes = self.code(torch.cat([self.sample.labelled, self.sample.unlabeled])).astype(np.float64)
        sample = codes[self.rng.permutation(len(codes))[:MIXTURE_ROWS]]
        seed = int(self.rng.integers(2**31))
        mixture = GaussianMixture(2, covariance_type="diag", reg_covar=1e-3, tol=1e-2, random_state=seed).fit(sample)
        order = [0, 1] if mixture.predict(codes[: len(self.sample.labelled)]).mean() >= 0.5 else [1, 0]
        with torch.no_grad():
            self.generator.means.copy_(tensor(mixture.means_[order], "cpu"))
            self.generator.log_variances.copy_(tensor(np.log(mixture.covariances_[order]), "cpu"))

    def generator_step(self, label_loss: bool = True) -> None:
        x, net, few = self._batch(), self.generator, self.few
        class_posterior, observation_posterior = net.encode_class(x), net.encode_observation(x, self.is_labelled)
        class_code, observation_code = self._drawn_from(*class_posterior), self._drawn_from(*observation_posterior)
        cluster = losses.cluster_logit(class_code, net.means, net.log_variances, self.sample.prior)
        cluster = torch.where(self.is_labelled > 0, CERTAIN, cluster)
        negative_elbo = (
            self._reconstruction(x, net.decode(class_code, observation_code))
            + losses.mixture_divergence(*class_posterior, net.means, net.log_variances, cluster, self.sample.prior)
            + losses.gaussian_divergence(*observation_posterior, x.new_zeros(1), x.new_zeros(1))
            + losses.observation(net.observer(observation_code)[:, 0], self.is_labelled)
        )
        partners = nearest(class_posterior[0][:few], class_posterior[0][few:])
        generated = net.decode(class_code[:few], observation_code[few:][partners])
        adversarial = called_positive(self.discriminator(generated))
        loss = negative_elbo.mean() + self.settings.adversarial_weight * adversarial
        if label_loss:
            loss = loss + self.settings.label_weight * called_positive(self.classifier.network(generated))
        self.generator_optimiser.minimise(loss)
        judged = self.discriminator(torch.cat([generated.detach(), x[few:]]))
        self.discriminator_optimiser.minimise(discrimination(judged[few:], judged[:few]))

    def classifier_step(self) -> None:
        """One step on the PU risk, with generated rows standing in for the hidden positives."""
        x = self._batch()
        logits = self.classifier.network(torch.cat([x, self.generate(self.few, self.sample.labelled)])).split(
            [self.few, self.many, self.few]
        )
        risk = pu_risk(logits[0], logits[2], logits[1], self.sample.labelled_share, self.sample.prior)
        self.classifier.optimiser.minimise(risk)

    @torch.no_grad()
    def generate(self, count: int, like: Tensor) -> Tensor:
        """Rows like the unlabeled positives: the h_y of a row in `like`, with the h_o of the nearest unlabeled row."""
        net, parts = self.generator, []
        for start in range(0, count, MATCHED_AT_ONCE):
            mean, log_variance = net.encode_class(draw(like, min(count - start, MATCHED_AT_ONCE), self.rng))
            candidates = draw(self.sample.unlabeled, self.many, self.rng)
            partners = candidates[nearest(mean, net.encode_class(candidates)[0])]
            observation_code = self._drawn_from(*net.encode_observation(partners, partners.new_zeros(len(partners))))
            parts.append(net.decode(self._drawn_from(mean, log_variance), observation_code))
        return torch.cat(parts)

    @torch.no_grad()
    def code(self, x: Tensor) -> np.ndarray:
        return to_numpy(self.generator.encode_class(x)[0])


def like_hidden_positives(sample: Sample, vae: VaePu | None, rng: np.random.Generator) -> Tensor:
    """About as many generated rows as the sample has; or without a VAE, the labelled rows, shuffled."""
    if vae is None:
        return sample.labelled[tensor(rng.permutation(len(sample.labelled)), sample.labelled.device)]
    return vae.generate(max(len(sample.labelled) + len(sample.unlabeled), FEWEST_GENERATED), sample.labelled)
