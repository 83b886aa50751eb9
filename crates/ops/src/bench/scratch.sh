# shellcheck shell=bash
# The git side of a benchmark. It follows git.sh, and one function is called.
set -o pipefail

# git_folder prints where the repository keeps its history.
git_folder() {
  local folder
  folder=$(git rev-parse --path-format=absolute --git-common-dir) && printf '%s\0' "$folder"
}

# checkouts prints the top of each of its worktrees.
checkouts() {
  local line
  git worktree list --porcelain | while IFS= read -r line; do
    [[ $line != 'worktree '* ]] || printf '%s\0' "${line#worktree }"
  done
}

# fixes COUNT prints the id and the message of the latest commits under this folder that speak of a fix.
fixes() {
  git log -z --format='%H%n%B' --max-count="$1" --min-parents=1 --max-parents=1 -i -E \
    --grep='fix|bug|regress|crash|correct|wrong|broken|handle|prevent|avoid' -- .
}

# changes COMMIT prints each file under this folder that it changed, with its modes and blobs.
changes() {
  git diff-tree -z -r --raw --relative --no-commit-id --no-renames "$1"
}

blob() {
  git cat-file blob "$1"
}

# unpack COMMIT FOLDER writes this folder's files as they were. `git archive` would leave out any `export-ignore`.
unpack() {
  local tree
  tree=$(git rev-parse "$1:./") && cd "$(git rev-parse --show-toplevel)" || return
  export GIT_INDEX_FILE=$2.index
  git -c core.sparseCheckout=false -c core.splitIndex=false read-tree "$tree" &&
    git checkout-index --all --prefix="$2/"
}

# begin EXCLUSION... makes this folder a repository of one commit, so that an agent can look at its own diff.
begin() {
  export GIT_{AUTHOR,COMMITTER}_{NAME=Tiller,EMAIL=tiller@localhost}
  git init --quiet --template= && mkdir .git/info && printf '%s\n' "$@" >.git/info/exclude &&
    git add --all && git commit --quiet --allow-empty --message Start
}

# discard FOLDER... removes them, although Go and the sandbox's layers leave folders that cannot be written.
discard() {
  chmod -R u+rwx -- "$@"
  rm -rf -- "$@"
}
