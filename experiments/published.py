"""Figures from the two papers, to print beside ours."""

# Askari, Szlichta and Salehi-Abari, Table 1: users, items, likes.
JOVA_COUNTS = {
    "ml1m": (6_027, 3_062, 574_026),
    "yelp": (12_705, 9_245, 318_314),
    "pinterest": (55_187, 9_911, 1_500_806),
}
JOVA_METRICS = "f1@1", "f1@5", "f1@10", "ndcg@1", "ndcg@5", "ndcg@10"
# Their Tables 2 and 3.
_JOVA = {
    "ml1m": {
        "bpr": (0.0410, 0.1285, 0.1698, 0.2843, 0.2549, 0.2434),
        "ncf": (0.0513, 0.1487, 0.1883, 0.2955, 0.2727, 0.2709),
        "cdae": (0.0518, 0.1474, 0.1873, 0.3428, 0.2896, 0.2728),
        "mult_vae": (0.0518, 0.1420, 0.1801, 0.3428, 0.2886, 0.2695),
        "fawmf": (0.0595, 0.1661, 0.2068, 0.3775, 0.3176, 0.2991),
        "jca": (0.0602, 0.1634, 0.2080, 0.3699, 0.3125, 0.2976),
        "paper_jova": (0.0605, 0.1657, 0.2092, 0.3730, 0.3135, 0.2990),
        "paper_jova_hinge": (0.0624, 0.1665, 0.2115, 0.3718, 0.3143, 0.3013),
    },
    "yelp": {
        "bpr": (0.0065, 0.0180, 0.0219, 0.0166, 0.0223, 0.0301),
        "ncf": (0.0153, 0.0325, 0.0350, 0.0367, 0.0392, 0.0497),
        "cdae": (0.0159, 0.0315, 0.0356, 0.0378, 0.0390, 0.0471),
        "mult_vae": (0.0148, 0.0317, 0.0344, 0.0350, 0.0381, 0.0465),
        "fawmf": (0.0152, 0.0290, 0.0305, 0.0358, 0.0358, 0.0425),
        "jca": (0.0160, 0.0350, 0.0376, 0.0405, 0.0440, 0.0537),
        "paper_jova": (0.0180, 0.0360, 0.0395, 0.0433, 0.0449, 0.0553),
        "paper_jova_hinge": (0.0201, 0.0391, 0.0401, 0.0449, 0.0483, 0.0581),
    },
    "pinterest": {
        "bpr": (0.0120, 0.0292, 0.0333, 0.0328, 0.0312, 0.0414),
        "ncf": (0.0123, 0.0306, 0.0375, 0.0375, 0.0348, 0.0479),
        "cdae": (0.0154, 0.0349, 0.0401, 0.0415, 0.0387, 0.0506),
        "mult_vae": (0.0153, 0.0349, 0.0402, 0.0466, 0.0397, 0.0504),
        "fawmf": (0.0131, 0.0310, 0.0360, 0.0416, 0.0359, 0.0450),
        "jca": (0.0150, 0.0383, 0.0456, 0.0448, 0.0424, 0.0557),
        "paper_jova": (0.0189, 0.0461, 0.0538, 0.0571, 0.0516, 0.0666),
        "paper_jova_hinge": (0.0200, 0.0471, 0.0542, 0.0604, 0.0532, 0.0678),
    },
}
# Their Table 3 adds these.
HINGE_METRICS = "precision@1", "precision@5", "precision@10", "recall@1", "recall@5", "recall@10"
_HINGE = {
    "ml1m": {
        "paper_jova": (0.3730, 0.2845, 0.2382, 0.0329, 0.1169, 0.1864),
        "paper_jova_hinge": (0.3718, 0.2853, 0.2340, 0.0340, 0.1176, 0.1890),
    },
    "yelp": {
        "paper_jova": (0.0420, 0.0320, 0.0272, 0.0120, 0.0430, 0.0722),
        "paper_jova_hinge": (0.0449, 0.0337, 0.0281, 0.0130, 0.0464, 0.0758),
    },
    "pinterest": {
        "paper_jova": (0.0571, 0.0464, 0.0406, 0.0113, 0.0459, 0.0799),
        "paper_jova_hinge": (0.0604, 0.0474, 0.0409, 0.0120, 0.0468, 0.0805),
    },
}

# Karamanolakis et al. (2018), Table 1.
HPRIOR_COUNTS = {
    "imdb": {
        "Published": (50_331, 21_740, 278_907),
        "Published, after the cutoffs": (8_080, 8_357, 167_593),
    },
    "yelp": {
        "Published": (930_496, 65_536, 20_000_263),
        "Published, after the cutoffs": (92_208, 13_085, 1_257_420),
    },
}
HPRIOR_METRICS = "ndcg@100", "capped_recall@20", "capped_recall@50"
# Their Tables 2 and 3.
_HPRIOR = {
    "imdb": {
        "random": (0.006, 0.002, 0.005),
        "mf": (0.066, 0.070, 0.071),
        "text_knn": (0.026, 0.014, 0.038),
        "mult_dae": (0.178, 0.217, 0.309),
        "mult_vae": (0.147, 0.170, 0.277),
        "vae_rp": (0.148, 0.193, 0.298),
        "vae_tr_word2vec": (0.149, 0.212, 0.290),
        "vae_tr_lda": (0.145, 0.176, 0.273),
        "paper_hprior_word2vec": (0.174, 0.210, 0.326),
        "paper_hprior_lda": (0.174, 0.220, 0.322),
    },
    "yelp": {
        "random": (0.001, 0.001, 0.002),
        "mf": (0.070, 0.010, 0.030),
        "text_knn": (0.003, 0.002, 0.006),
        "mult_dae": (0.121, 0.152, 0.252),
        "mult_vae": (0.104, 0.123, 0.220),
        "vae_rp": (0.106, 0.129, 0.225),
        "vae_tr_word2vec": (0.106, 0.127, 0.224),
        "vae_tr_lda": (0.107, 0.127, 0.225),
        "paper_hprior_word2vec": (0.114, 0.137, 0.238),
        "paper_hprior_lda": (0.119, 0.146, 0.247),
    },
}


def jova(data: str, row: str) -> dict[str, float]:
    """The JoVA paper's values for a row, by metric."""
    values = _JOVA.get(data, {}).get(row, ()) + _HINGE.get(data, {}).get(row, ())
    return dict(zip(JOVA_METRICS + HINGE_METRICS, values, strict=False))


def hprior(data: str, row: str) -> dict[str, float]:
    """The VAE-HPrior paper's values for a row, by metric."""
    return dict(zip(HPRIOR_METRICS, _HPRIOR.get(data, {}).get(row, ()), strict=False))
