"""easyfsl and learn2learn, used as their documentation shows, on a folder of class folders."""

import random
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

WAYS, QUERIES, TASKS = 5, 15, 4


def pictures(folder: Path, side: int, augment: bool) -> Any:
    """With the same augmentation as ours."""
    from torchvision import datasets, transforms

    varied = [
        transforms.RandomCrop(side, side // 8, padding_mode="reflect"),
        transforms.RandomHorizontalFlip(),
        transforms.ColorJitter(0.3, 0.3, 0.3),
    ]
    plain = [transforms.ToTensor(), transforms.Normalize(0.5, 0.25)]
    return datasets.ImageFolder(folder, transforms.Compose(varied * augment + plain))


def positions(images: Any, keys: np.ndarray) -> list[list[int]]:
    """Our test episodes as rows of a folder of images, class by class."""
    from fewshot_nlp.episodes.items import content_keys

    own = content_keys(Path(file).read_bytes() for file, _ in images.samples)
    row = {key: at for at, key in enumerate(own.tolist())}
    return [[row[key] for key in episode.flatten().tolist()] for episode in keys]


def conv4(maps: bool) -> nn.Module:
    """easyfsl has none. With `maps` it is RelationNet's, which pools twice."""
    layers: list[nn.Module] = []
    for index, inputs in enumerate((3, 64, 64, 64)):
        early = index < 2
        layers += [nn.Conv2d(inputs, 64, 3, padding=int(not (maps and early))), nn.BatchNorm2d(64), nn.ReLU()]
        layers += [nn.MaxPool2d(2)] * (early or not maps)
    return nn.Sequential(*layers, *[nn.Flatten()] * (not maps))


class EasyFSL:
    def __init__(self, folder: Path, side: int, learner: str, encoder: str, seed: int = 0) -> None:
        from easyfsl import methods, modules
        from easyfsl.modules.attention_modules import MultiHeadAttention

        from fewshot_nlp.learners.relation import MapRelation

        torch.manual_seed(seed)
        random.seed(seed)
        # Patch: TaskSampler passes an argument that torch's Sampler no longer takes.
        torch.utils.data.Sampler.__init__ = lambda self, data_source=None: None
        self.data = {split: pictures(folder / split, side, split == "train") for split in ("train", "test")}
        for data in self.data.values():
            data.get_labels = lambda data=data: data.targets
        backbone = conv4(learner == "relation") if encoder == "conv4" else modules.feat_resnet12()
        shape = backbone.eval()(torch.zeros(1, 3, side, side)).shape[1:]
        if learner == "proto":
            self.model = methods.PrototypicalNetworks(backbone)
        elif learner == "feat":
            attention = MultiHeadAttention(1, shape[0], shape[0], shape[0], dropout=0.5)
            self.model = methods.FEAT(backbone, attention_module=attention)
        else:  # Above ResNet-12, whose output is a vector, the relation module is ours too.
            backbone = backbone if len(shape) == 3 else nn.Sequential(backbone, nn.Unflatten(1, (-1, 1, 1)))
            module = _paper_relation(MapRelation(shape, 8)) if len(shape) == 3 else _VectorRelation(shape[0])
            self.model = methods.RelationNetworks(
                backbone, feature_dimension=shape[0], relation_module=module
            )
        self.squared = learner == "relation"
        self.optimiser = torch.optim.Adam(self.model.parameters(), 1e-3)

    def loader(self, data: Any, episodes: int | list[list[int]]) -> Any:
        """So many episodes, or those given."""
        from easyfsl.samplers import TaskSampler

        count = episodes if isinstance(episodes, int) else 0
        sampler = TaskSampler(data, n_way=WAYS, n_shot=1, n_query=QUERIES, n_tasks=count)
        return torch.utils.data.DataLoader(
            data, batch_sampler=sampler if count else episodes, collate_fn=sampler.episodic_collate_fn
        )

    def weights(self) -> dict[str, np.ndarray]:
        """None are handed on: ours draws its own by the same rules."""
        return {}

    def choose(self, keys: np.ndarray) -> None:
        self.episodes = positions(self.data["test"], keys)

    def train(self, steps: int) -> None:
        self.model.train()
        for support, support_labels, queries, labels, _ in self.loader(self.data["train"], steps):
            self.optimiser.zero_grad()
            self.model.process_support_set(support, support_labels)
            scores = self.model(queries)
            target = F.one_hot(labels).float()
            (F.mse_loss(scores, target) if self.squared else F.cross_entropy(scores, labels)).backward()
            self.optimiser.step()

    def test_from_images(self) -> float:
        return self._evaluate(self.data["test"])

    def test(self) -> float:
        """Its documented fast way: embed once, then evaluate with no backbone."""
        from easyfsl.datasets import FeaturesDataset
        from easyfsl.utils import predict_embeddings

        images = torch.utils.data.DataLoader(self.data["test"], batch_size=128)
        features = FeaturesDataset.from_dataframe(predict_embeddings(images, self.model.backbone.eval()))
        self.model.backbone = nn.Identity()
        return self._evaluate(features)

    def _evaluate(self, data: Any) -> float:
        from easyfsl.utils import evaluate

        return evaluate(self.model, self.loader(data, self.episodes), device="cpu", use_tqdm=False)


def _paper_relation(ours: Any) -> nn.Module:
    """The paper's module in stock layers. easyfsl's default pools adaptively, and is another model."""
    blocks = [
        layer
        for block in (ours.first, ours.second)
        for layer in (block.conv, block.norm, nn.ReLU(), nn.MaxPool2d(2))
    ]
    return nn.Sequential(*blocks, nn.Flatten(), ours.output, nn.Sigmoid())


class _VectorRelation(nn.Module):
    def __init__(self, dim: int) -> None:
        super().__init__()
        self.output = nn.Sequential(nn.Linear(3 * dim, 256), nn.ReLU(), nn.Linear(256, 1), nn.Sigmoid())

    def forward(self, pairs: Tensor) -> Tensor:
        one, other = (F.layer_norm(part, part.shape[1:]) for part in pairs.flatten(1).chunk(2, 1))
        return self.output(torch.cat([one, other, one * other], 1))


class Learn2Learn:
    """As its miniImagenet examples: Conv4 with 32 filters, and no augmentation."""

    def __init__(self, folder: Path, side: int, learner: str, shots: int, steps: int, rate: float) -> None:
        import learn2learn as l2l

        torch.manual_seed(0)
        random.seed(0)
        images, t = pictures(folder / "train", side, False), l2l.data.transforms
        data = l2l.data.MetaDataset(images, indices_to_labels=dict(enumerate(images.targets)))
        chain = [t.NWays(data, WAYS), t.KShots(data, shots + QUERIES), t.LoadData(data), t.RemapLabels(data)]
        self.tasks = l2l.data.Taskset(data, [*chain, t.ConsecutiveLabels(data)])
        self.shots, self.steps, self.images = shots, steps, pictures(folder / "test", side, False)
        model = l2l.vision.models.CNN4(WAYS, hidden_size=32, embedding_size=32 * (side // 16) ** 2)
        self.network = model
        self.body: nn.Module = nn.Identity()
        if learner == "anil":
            self.body, model = model.features, model.classifier
        algorithm = l2l.algorithms.MetaSGD if learner == "metasgd" else l2l.algorithms.MAML
        self.model = algorithm(model, lr=rate, first_order=learner == "fomaml")
        self.optimiser = torch.optim.Adam([*self.body.parameters(), *self.model.parameters()], 1e-3)

    def weights(self) -> dict[str, np.ndarray]:
        """Under our names. It starts normalisation's scales below 1, where torch and we start at 1."""
        head = self.network.classifier
        found = {"head": torch.cat([head.weight, head.bias[:, None]], 1)}
        for at, block in enumerate(m for m in self.network.modules() if hasattr(m, "normalize")):
            found[f"encoder.blocks.{at}.conv.weight"] = block.conv.weight
            found[f"encoder.blocks.{at}.norm.weight"] = block.normalize.weight
        return {name: value.detach().numpy() for name, value in found.items()}

    def choose(self, keys: np.ndarray) -> None:
        self.episodes = positions(self.images, keys)

    def adapted(self, images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        inputs, learner = self.body(images), self.model.clone()
        support = torch.from_numpy(np.arange(len(labels)) % (self.shots + QUERIES) < self.shots)
        for _ in range(self.steps):
            learner.adapt(F.cross_entropy(learner(inputs[support]), labels[support]))
        return learner(inputs[~support]), labels[~support]

    def train(self, steps: int) -> None:
        for _ in range(steps):
            self.optimiser.zero_grad()
            for _ in range(TASKS):
                (F.cross_entropy(*self.adapted(*self.tasks.sample())) / TASKS).backward()
            self.optimiser.step()

    def test(self) -> float:
        labels, right = torch.arange(WAYS).repeat_interleave(self.shots + QUERIES), []
        for rows in self.episodes:
            scores, wanted = self.adapted(torch.stack([self.images[row][0] for row in rows]), labels)
            right.append((scores.argmax(1) == wanted).float().mean())
        return float(np.mean(right))
