"""Figures from Shi and Cartlidge's extended analysis of LOBRM: five days each of MSFT, INTC and JPM.

Losses are means over its three stocks and both sides.
"""

from statistics import fmean

_TABLE_2 = {  # test loss and R², each times ten, for MSFT bid, MSFT ask, INTC bid, ...
    "lsvr": ((10.00, 9.74, 8.72, 10.30, 6.91, 3.96), (0.29, 0.36, 0.21, 0.14, 0.54, 0.51)),
    "ridge": ((7.90, 7.70, 6.18, 7.00, 6.86, 4.10), (0.55, 0.67, 0.53, 0.40, 0.65, 0.46)),
    "slfn": ((7.06, 6.88, 5.55, 5.88, 6.61, 3.69), (0.68, 0.88, 0.86, 0.53, 0.71, 0.62)),
    "xgboost": ((6.50, 6.91, 5.21, 5.93, 6.81, 3.73), (0.43, 0.80, 0.82, 0.83, 0.76, 0.69)),
    "lobrm_gru": ((6.44, 6.44, 5.34, 5.70, 6.27, 3.30), (1.24, 1.55, 1.05, 0.53, 1.17, 1.25)),
    "lobrm_gru_t": ((6.45, 6.45, 5.36, 5.65, 6.13, 3.34), (1.38, 1.56, 1.06, 0.84, 1.48, 1.73)),
    "lobrm_decay": ((6.54, 6.47, 5.33, 5.52, 6.35, 3.29), (1.30, 1.49, 1.11, 0.73, 1.20, 1.37)),
    "lobrm_decay_t": ((6.28, 6.15, 5.33, 5.64, 6.18, 3.32), (1.58, 1.77, 1.07, 0.82, 1.54, 1.65)),
}

# For each study, columns of the paper's values by variant.
COLUMNS: dict[str, dict[str, dict[str, float]]] = {
    "model_comparison": {
        "l1_z": {name: fmean(losses) / 10 for name, (losses, _) in _TABLE_2.items()},
        "R²": {name: fmean(fits) / 10 for name, (_, fits) in _TABLE_2.items()},
    },
    "ablation": {"l1_z": {"lobrm_hc": 0.609, "lobrm_es": 0.572, "lobrm_hc_es": 0.549, "lobrm_decay_t": 0.549}},
    "encoding": {"l1_z": {"lobrm_es": 0.572, "lobrm_es_explicit": 0.697}},
    "training_size": {"l1_z": {"1 day": 0.603, "2 days": 0.569, "3 days": 0.548}},
    "look_ahead": {"% of volume": {"chronological": 18.9, "shuffled (leaky)": 6.9}},
}

VOLUMES = {  # mean and deviation in shares
    "MSFT": {"top": (11970, 8910), "ask": (19270, 5340), "bid": (18960, 5170)},
    "INTC": {"top": (12710, 9830), "ask": (17890, 5140), "bid": (18560, 6230)},
    "JPM": {"top": (3270, 3850), "ask": (6340, 4050), "bid": (6130, 2390)},
}

TREND_ACCURACY = {  # validation and test, on MSFT
    ("sparse", "min_max"): (0.598, 0.552),
    ("sparse", "z_score"): (0.602, 0.574),
    ("convolution_price", "min_max"): (0.559, 0.544),
    ("convolution_price", "z_score"): (0.571, 0.540),
    ("convolution_no_price", "min_max"): (0.572, 0.539),
    ("convolution_no_price", "z_score"): (0.583, 0.550),
}
