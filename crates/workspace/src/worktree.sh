# shellcheck shell=bash
# The git side of a session's worktree. It follows git.sh, and one function is called.
set -o pipefail

# locate prints the repository's top, this folder's path inside it, and its shared git folder.
locate() {
  git rev-parse --path-format=absolute --show-toplevel --show-prefix --git-common-dir
}

# pin REVISION prints its commit.
pin() {
  git rev-parse --verify --quiet --end-of-options "$1^{commit}"
}

# unsaved prints what is changed or untracked.
unsaved() {
  git status --porcelain --untracked-files=normal --ignore-submodules=all
}

# register FOLDER COMMIT BRANCH... makes an empty worktree on the first branch that is free, and prints it.
register() {
  local branch
  if [[ -e $1 ]]; then
    # An earlier try at making this very session was cut short.
    unregister "$1" "$(git -C "$1" symbolic-ref --short HEAD)" || return
  fi
  for branch in "${@:3}"; do
    git show-ref --verify --quiet "refs/heads/$branch" || break
  done
  git worktree add --quiet --no-checkout -b "$branch" -- "$1" "$2" && echo "$branch"
}

# fill CHECKOUT writes the files, and prints the checkout's untracked ones that are to be copied.
fill() {
  git -c checkout.workers=0 read-tree --reset -u HEAD || return
  [[ -f $1/.worktreeinclude ]] || return 0
  # These are the user's own, and stay out of commits even if a turn stops ignoring them.
  cp "$1/.worktreeinclude" "$(own_folder)/included" || return
  git -C "$1" ls-files -z --others --ignored --exclude-from=.worktreeinclude |
    { GIT_LITERAL_PATHSPECS=0 git check-ignore -z --stdin || (($? == 1)); }
}

# stage EXCLUSION... brings the index up to date with the files. Plumbing starts nothing in a nested repository.
stage() {
  local path filter
  # A file that has become a folder must leave the index before what is in it can enter.
  { git ls-files -z --modified && git ls-files -z --others "$@"; } |
    GIT_LITERAL_PATHSPECS=0 git check-attr -z --stdin filter |
    while IFS= read -rd '' path && IFS= read -rd '' _ && IFS= read -rd '' filter; do
      [[ $path == */ ]] || is_silenced "$filter" || printf '%s\0' "$path"
    done | git update-index -z --add --remove --replace --stdin
}

ensure_identity() {
  git var GIT_AUTHOR_IDENT &>/dev/null || export GIT_{AUTHOR,COMMITTER}_{NAME=Tiller,EMAIL=tiller@localhost}
}

# save BRANCH MESSAGE EXCLUSION... commits the files as they stand, and prints the branch that has them.
save() {
  local branch=$1 folder tree tip commit exclusions=(--exclude-standard "${@:3}")
  folder=$(own_folder) || return
  [[ ! -f $folder/included ]] || exclusions+=("--exclude-from=$folder/included")
  # On a copy of the index, a crash leaves no lock behind.
  export GIT_INDEX_FILE=$folder/index.$$
  trap 'rm -f "$GIT_INDEX_FILE"' EXIT
  cp -p "$folder/index" "$GIT_INDEX_FILE" && stage "${exclusions[@]}" || return
  tree=$(git write-tree) && mv "$GIT_INDEX_FILE" "$folder/index" && commit=$(pin HEAD) || return

  if tip=$(pin "refs/heads/$branch") && ! git merge-base --is-ancestor "$tip" "$commit"; then
    branch+=-${commit:0:8}
  fi
  if [[ $tree != $(git rev-parse "$commit^{tree}") ]]; then
    ensure_identity
    commit=$(git commit-tree "$tree" -p "$commit" -m "$2") || return
  fi
  git update-ref "refs/heads/$branch" "$commit" && git symbolic-ref HEAD "refs/heads/$branch" && echo "$branch"
}

# leftovers prints the paths that no commit is sure to hold: those that are changed or untracked, submodules, whose
# own commits may be new, and files that git has been told not to look at.
leftovers() {
  local entry path
  git ls-files -z --modified --others --directory --no-empty-directory || return
  git ls-files -z -v --stage | while IFS= read -rd '' entry; do
    path=${entry#*$'\t'}
    [[ $entry == 'H '* && ! -e $path/.git ]] || printf '%s\0' "$path"
  done
}

# own_folder prints the folder in which git keeps this worktree's state.
own_folder() {
  git rev-parse --absolute-git-dir
}

# unregister FOLDER [BRANCH] removes a worktree, and that branch.
unregister() {
  git worktree remove --force --force -- "$1" || return
  [[ -z ${2:-} ]] || git update-ref -d "refs/heads/$2"
}
