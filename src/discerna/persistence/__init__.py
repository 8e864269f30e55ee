"""The archive format of saved models and results, its migrations, and MATLAB `.fis` text."""
